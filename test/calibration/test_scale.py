from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from simgap_ros import api
from simgap_ros.errors import SignalError
from simgap_ros.logs.tables.writer import write_table
from simgap_ros.model.load import load_arm
from simgap_ros.simulation.dynamics import with_tool
from simgap_ros.simulation.motion import fourier_motion
from simgap_ros.simulation.study import TOOL
from simgap_ros.simulation.synthetic import synthetic_samples
from simgap_ros.tools.export import export_tool, tool_load
from simgap_ros.twin.doubts import as_tool
from simgap_ros.twin.tool import Tool

ARM = load_arm("fr3")
BARE = api.Settings(mounted="bare")


@cache
def samples_of(mass, masses=1.0, arm=ARM):
    truth = ARM.nominal.copy()
    truth[ARM.layout.links] *= masses
    truth = with_tool(ARM, truth, TOOL * mass / TOOL[0])
    return synthetic_samples(arm, fourier_motion(ARM, round(mass) + 1), 8.0, truth, 100.0)


@pytest.fixture
def log(tmp_path):
    def written(mass, gain=1.0, **options):
        samples, path = samples_of(mass, **options), tmp_path / f"{mass}.csv"
        write_table(path, replace(samples, torque=gain * samples.torque))
        return path

    return written


@pytest.mark.parametrize(("gain", "masses"), [(1.15, 1.0), (0.88, 1.0), (1.0, 1.15)])
def test_a_factor_is_named_and_every_interval_carries_it(log, gain, masses):
    baseline = api.commission(ARM, log(0.0, gain, masses=masses), settings=BARE)
    assert f"{gain * masses:.2f} times" in baseline.fit.notes[0]
    found = api.weigh(baseline, log(2.0, gain, masses=masses))
    for load in (found.payload, found.flange_load, tool_load(as_tool(found))):
        assert load.apparent_mass_interval[0] < 2.0 < load.apparent_mass_interval[1]


def test_an_ordinary_arm_carries_none(log):
    assert api.commission(ARM, log(0.0, 1.02), settings=BARE).fit.scale_doubt == 0.0


@pytest.mark.parametrize("undeclared", [0.0, 1.0])
def test_another_unit_is_refused_by_name(log, undeclared):
    with pytest.raises(SignalError, match="0.74 times .* lbf ft"):
        api.commission(ARM, log(undeclared, 0.73756), settings=BARE)


@pytest.mark.parametrize(("gain", "masses"), [(0.73756, 1.0), (1.0, 1.15)])
def test_a_reference_settles_the_scale(log, gain, masses):
    bare, known, other = (log(mass, gain, masses=masses) for mass in (0.0, 2.0, 1.0))
    baseline = api.commission(ARM, bare, settings=BARE, reference=(known, 2.0))
    found = api.weigh(baseline, other).payload
    assert (
        found.mass == pytest.approx(1.0, abs=0.015) and np.ptp(found.apparent_mass_interval) < 0.1
    )


def test_so_does_a_mounted_tool_of_known_mass(log, tmp_path):
    (tmp_path / "known.yaml").write_text(export_tool(Tool("known", 2.5 * TOOL), "yaml").text)
    settings = api.Settings(mounted=str(tmp_path / "known.yaml"))
    baseline = api.commission(ARM, log(2.0, 1.15), settings=settings)
    assert api.weigh(baseline, log(1.0, 1.15)).flange_load.mass == pytest.approx(1.0, abs=0.03)


@pytest.mark.filterwarnings("ignore:The base seems tilted")
def test_a_tilted_base_gives_no_baseline_but_its_gravity(log):
    tilted = replace(ARM, gravity=np.array([0.0, 3.0, -9.34]))
    with pytest.raises(SignalError, match=r"tilted by 18°.*--gravity 0.0\d (3.0|2.9)"):
        api.commission(ARM, log(0.0, arm=tilted), settings=BARE)

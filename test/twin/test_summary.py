import json

import numpy as np
import pytest

from simgap_ros.model import inertia
from simgap_ros.model.load import load_arm
from simgap_ros.simulation.study import TOOL
from simgap_ros.twin.describe import calibration_json
from simgap_ros.twin.summary import load_of, summarise
from simgap_ros.twin.twin import Twin

ENTRIES = ([0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2])


def test_intervals_agree_with_sampling():
    spread = np.array([3e-3, *[3e-4] * 3, *[3e-5] * 6])
    load = load_of(TOOL, np.diag(spread**2))
    draws = TOOL + spread * np.random.default_rng(0).normal(size=(3000, 10))
    sampled = [
        [each[0], *inertia.centre_of_mass(each), *inertia.central_tensor(each)[ENTRIES]]
        for each in draws
    ]
    widths = np.ptp(np.vstack([load.mass_interval, load.com_interval, load.inertia_interval]), 1)
    assert widths == pytest.approx(np.ptp(np.quantile(sampled, [0.025, 0.975], 0), 0), rel=0.08)
    assert load.undetermined == ()


@pytest.mark.parametrize("sign", [1, -1])
def test_the_reported_inertia_is_possible_for_the_mass(sign):
    hollow = inertia.parameters(0.5, (0, 0, 0.05), np.diag([1e-3, 1e-4, 2e-4]))
    load = load_of(sign * hollow, np.zeros((10, 10)))
    assert inertia.is_valid(inertia.parameters(0.5, load.com, np.diag(sign * load.inertia[:3])))
    assert (load.mass, *load.com) == pytest.approx((0.5 * sign, 0, 0, 0.05))


def test_a_vague_component_is_named():
    assert load_of(TOOL, np.diag(np.eye(10)[9]) * 0.01**2).undetermined == ("izz",)


def test_an_unchanged_twin_is_strict_json_with_no_payload():
    found = summarise(Twin.unchanged(load_arm("iiwa7")))
    result = json.loads(json.dumps(calibration_json(found), allow_nan=False))
    assert (result["support"], result["ties"], result["flagged"]) == ([], [], False)
    assert result["payload"]["mass"] == 0.0
    for load in (result["payload"], result["flange_load"]):
        intervals = [load["mass_interval"], *load["com_interval"], *load["inertia_interval"]]
        assert all(low < 0.0 < high for low, high in intervals)
    assert result["leakage"]["payload_mass"][0] < 0.0 < result["leakage"]["payload_mass"][1]

import dataclasses
from pathlib import Path

import numpy as np
import pytest

from simgap_ros.model.load import load_arm
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.simulation.study import TOOL
from simgap_ros.twin.result import Tie
from simgap_ros.twin.summary import summarise
from simgap_ros.twin.twin import Baseline, Noise, Twin


@pytest.fixture(scope="session")
def fr3():
    return load_arm("fr3")


@pytest.fixture(scope="session")
def made_up_baseline(fr3):
    """Every field differs from its default and from every other, so a mix-up shows."""
    rng = np.random.default_rng(1)
    correction = np.zeros(fr3.layout.size)
    correction[fr3.layout.term("coulomb")] = rng.uniform(0.1, 0.3, fr3.joints)
    factor = 1e-3 * rng.standard_normal((fr3.layout.size, 3))
    factor[fr3.layout.armature] = 0.0
    noise = Noise(*rng.uniform(0.01, 0.5, (6, fr3.joints)), stiction_rate=0.7)
    conditioning = Conditioning(-1, 0.012, 0.03, np.pi / 180)
    return Baseline(
        correction,
        factor @ factor.T,
        0.5 * TOOL,
        "declared",
        noise,
        conditioning,
        12.5,
        ("µ",),
        9.0,
        poses=tuple(rng.uniform(-1.0, 1.0, (3, fr3.joints))),
    )


@pytest.fixture(scope="session")
def made_up_calibration(fr3, made_up_baseline):
    change, last = np.zeros(fr3.layout.size), fr3.layout.link(-1)
    change[last] = fr3.flange_to_link @ TOOL
    covariance = np.zeros((fr3.layout.size,) * 2)
    covariance[last, last] = 1e-9 * np.eye(10)
    return summarise(
        Twin(fr3, made_up_baseline, change, ("link7",)),
        covariance,
        leakage={"unbounded": (-np.inf, np.inf)},
        ties=(Tie(("link6",), np.roll(change, -10), 0.0),),
        selected=("link7",),
        notes=("one", "two"),
        next_step="Move.",
        tool="gripper",
        verified=True,
        identifier=3,
        fitted_on=("abc",),
        held_out_before=np.arange(7.0),
        held_out_after=np.arange(7.0) / 10,
    )


@pytest.fixture(scope="session")
def assert_same():
    """Compare by walking the dataclasses, so a field that the schema forgot is noticed."""

    def compare(found, expected, where="value"):
        if dataclasses.is_dataclass(expected):
            for name in (field.name for field in dataclasses.fields(expected)):
                compare(getattr(found, name), getattr(expected, name), f"{where}.{name}")
        elif isinstance(expected, np.ndarray):
            assert isinstance(found, np.ndarray), where
            np.testing.assert_array_equal(found, expected, err_msg=where)
        elif isinstance(expected, tuple):
            assert isinstance(found, tuple) and len(found) == len(expected), where
            for index, pair in enumerate(zip(found, expected, strict=True)):
                compare(*pair, f"{where}[{index}]")
        else:
            assert found == expected, where

    return compare


@pytest.fixture
def snapshot():
    def contents(folder: Path):
        return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    return contents

"""The measurement is against the adopted twin, and nothing may zero it but free motion."""

import numpy as np
import pytest
from loop_rig import ARM, MOTION, Rig, holding, pushed

from simgap_ros.model.kinematics import kinematics
from simgap_ros.simulation.motion import Rest, WithRests

FORCE = [6.0, -4.0, 10.0]


def last_force(rig):
    points = rig.loop.take_trace()[-10:]
    return np.mean([point.wrench[:3] for point in points], axis=0), points[-1].force_sd


def test_the_jacobian_is_the_derivative_of_the_flanges_position():
    moved = ARM.flange_pose(ARM.home + 1e-6 * np.eye(7))[:, :3, 3]
    expected = (moved - ARM.flange_pose(ARM.home)[:3, 3]).T / 1e-6
    np.testing.assert_allclose(kinematics(ARM, ARM.home[None]).jacobian[0, :3], expected, atol=1e-5)


@pytest.mark.parametrize("force", [(0.0, 0.0, 10.0), (10.0, 0.0, 0.0), (0.0, 0.0, -10.0)])
@pytest.mark.parametrize("how", ["before a pause", "in a pause", "slowly", "from the start"])
def test_a_standing_force_is_never_taken_for_the_zero(force, how):
    if how == "from the start":
        rig = Rig(Rest(ARM.home), rate=100.0, expect="contact")
    else:
        rig = Rig(WithRests(MOTION, [(4.0, 200.0)]), rate=100.0, expect="contact")
        rig.run(7.0)
    if how == "slowly":
        rig.run(60.0, extra=lambda at: (at.time[:, None] - 7.0) / 60.0 * pushed(force)(at))
    elif "pause" in how:
        rig.run(2.0, extra=pushed(force) if how == "before a pause" else None)
        rig.loop.pause(True)
        rig.run(3.0, extra=pushed(force))
        rig.loop.pause(False)
    rig.run(6.0, extra=pushed(force))
    assert last_force(rig)[0] == pytest.approx(force, abs=0.5)
    assert rig.loop.status().zeroed == (how == "slowly")
    rig.run(4.0)
    assert last_force(rig)[0] == pytest.approx([0.0] * 3, abs=0.5)


def test_at_rest_the_doubt_between_a_mass_and_a_force_is_in_both():
    rig = Rig(WithRests(MOTION, [(4.0, 10.0)]))
    rig.run(7.0)
    assert last_force(rig)[1].max() < 0.5
    rig.run(2.0, holding(0.8))
    point = rig.loop.take_trace()[-1]
    assert point.wrench[2] == pytest.approx(-0.8 * 9.81, abs=0.5) and point.force_sd[2] > 3.0
    assert abs(point.payload_mass - 0.8) < 2.0 * point.payload_mass_sd
    rig.run(4.0, holding(0.8))
    force, spread = last_force(rig)
    assert np.abs(force).max() < 0.5 and spread.max() < 0.5


@pytest.mark.slow
def test_a_steady_push_stays_in_the_trace_and_a_loads_weight_does_not():
    rig = Rig()
    rig.run(3.0)
    rig.run(7.0, holding(0.8))
    free = rig.loop.take_trace()[-100:]
    assert max(np.linalg.norm(point.wrench[:3]) for point in free) < 0.5
    rig.run(30.0, holding(0.8), pushed(FORCE))
    late = rig.loop.take_trace()[-100:]
    measured = np.mean([point.wrench[:3] for point in late], axis=0)
    assert measured == pytest.approx(FORCE, abs=0.5)
    assert late[-1].payload_mass == pytest.approx(0.8, abs=0.03)

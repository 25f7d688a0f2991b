import numpy as np
import pytest

from simgap_ros.model.load import load_arm
from simgap_ros.model.preset import PRESET_NAMES
from simgap_ros.report.parts import skeleton


@pytest.mark.parametrize("preset", PRESET_NAMES)
def test_every_link_is_rigid_and_long_enough_to_see(preset):
    arm = load_arm(preset)
    poses = np.random.default_rng(0).uniform(-2, 2, (3, arm.joints))
    lengths = [np.linalg.norm(np.diff(skeleton(arm, q).points, axis=0), axis=1) for q in poses]
    np.testing.assert_allclose(lengths[1:], [lengths[0]] * 2, atol=1e-6)
    assert lengths[0].min() > 0.035

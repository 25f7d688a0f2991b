import numpy as np
from scipy.spatial.distance import pdist

from simgap_ros.noise.known_poses import KEPT, NEAR, is_known, with_poses


def line(length):
    return np.arange(0.0, length, 0.02)[:, None] * [1.0, 0.0]


def test_a_path_is_thinned_and_repeating_it_adds_nothing():
    poses = with_poses((), line(5.0))
    assert pdist(poses).min() > NEAR
    assert all(is_known(np.array(poses), position) for position in line(5.0))
    assert not is_known(np.array(poses), np.array([2.0, 1.0]))
    assert len(with_poses(poses, line(5.0))) == len(poses)


def test_the_oldest_poses_make_room():
    path = line(1.5 * NEAR * KEPT)
    poses = np.array(with_poses((), path))
    assert len(poses) == KEPT
    assert is_known(poses, path[-1]) and not is_known(poses, path[0])

from itertools import pairwise

import numpy as np

from simgap_ros.estimation.state_space import StateSpace
from simgap_ros.model.load import load_arm
from simgap_ros.noise.exploration import Explorer
from simgap_ros.twin.priors import model_covariance


def explored(explorer, path):
    before = explorer.distance
    for last, pose in pairwise(path):
        explorer.move(pose, np.linalg.norm(pose - last))
    return explorer.distance - before


def circles(count, centre=0.0):
    angle = np.arange(0.0, 2 * np.pi * count, 0.05)
    return centre + np.column_stack([np.cos(angle), np.sin(angle), 0.0 * angle])


def test_only_a_new_area_after_a_long_routine_counts():
    explorer = Explorer(3)
    assert explored(explorer, circles(3)) < 0.01
    assert explored(explorer, circles(40)) == 0.0
    assert explored(explorer, circles(3, centre=2.0)) > 2.0
    assert explored(explorer, circles(40, centre=2.0)) == 0.0
    assert explored(explorer, circles(3)) == 0.0


def test_a_routine_takes_many_cycles_and_ends_in_a_new_area():
    explorer = Explorer(3)
    explored(explorer, circles(10))
    assert not explorer.in_routine
    explored(explorer, circles(30))
    assert explorer.in_routine
    explored(explorer, circles(1, centre=2.0))
    assert not explorer.in_routine


def test_work_that_never_repeats_itself_does_not_count():
    steps = np.random.default_rng(0).normal(0.02, 0.02, (10_000, 3))
    assert explored(Explorer(3), np.cumsum(steps, axis=0)) < 0.01


def test_forgetting_widens_a_belief_up_to_the_prior_and_no_further():
    arm = load_arm("fr3")
    space, prior = StateSpace(arm), model_covariance(arm)[arm.layout.links, arm.layout.links]
    assert np.allclose(space.doubt(0.01 * prior), 0.0099 * prior)
    assert np.allclose(space.doubt(2.0 * prior), 0.0)

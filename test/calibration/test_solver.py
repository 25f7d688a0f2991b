import numpy as np
import pytest
from scipy.optimize import minimize

from simgap_ros.calibration.solver import solve_valid
from simgap_ros.errors import FitError
from simgap_ros.model import inertia
from simgap_ros.model.load import load_arm
from simgap_ros.model.regressor import regressor
from simgap_ros.simulation.study import TOOL

ARM = load_arm("fr3", "motor")
LAST = ARM.layout.columns("link7")


def problem(columns, change):
    states = np.random.default_rng(0).normal(size=(3, 100, 7))
    design = regressor(ARM, *states).reshape(-1, ARM.layout.size)[:, columns] / 0.05
    return design.T @ design, design.T @ design @ change


def test_a_valid_optimum_is_the_plain_least_squares_one():
    tool = ARM.flange_to_link @ TOOL
    assert solve_valid(ARM, ARM.nominal, *problem(LAST, tool), LAST) == pytest.approx(tool)


def test_an_impossible_optimum_gives_way_to_the_best_body_that_another_solver_finds():
    gram, moment = problem(LAST, -0.5 * ARM.flange_to_link @ TOOL)

    def cost(step):
        return 0.5 * step @ gram @ step - moment @ step

    def step_of(entries):
        root = np.zeros((4, 4))
        root[np.tril_indices(4)] = entries
        return inertia.from_pseudo_inertia(root @ root.T) - ARM.nominal[LAST]

    start = np.linalg.cholesky(inertia.pseudo_inertia(ARM.nominal[LAST]))[np.tril_indices(4)]
    other = minimize(lambda entries: cost(step_of(entries)), start).fun
    step = solve_valid(ARM, ARM.nominal, gram, moment, LAST)
    assert inertia.is_valid(ARM.nominal[LAST] + step, tolerance=0.0)
    assert cost(step) == pytest.approx(other, rel=1e-4)


def test_friction_and_armature_stay_non_negative():
    columns = ARM.layout.columns("joint2", "armature")
    step = solve_valid(ARM, ARM.nominal, *problem(columns, -3 * ARM.nominal[columns]), columns)
    fitted = ARM.nominal[columns] + step
    assert fitted[[0, 1, *range(5, 12)]] == pytest.approx(0.0, abs=1e-5)
    assert fitted[[0, 1, *range(5, 12)]].min() >= -1e-15


def test_a_singular_dense_fit_is_valid_and_reproduces_the_torques():
    columns, change = np.arange(ARM.layout.size), np.zeros(ARM.layout.size)
    change[LAST] = ARM.flange_to_link @ TOOL
    gram, moment = problem(columns, change)
    step = solve_valid(ARM, ARM.nominal, gram, moment, columns)
    assert all(map(inertia.is_valid, (ARM.nominal + step)[ARM.layout.links].reshape(-1, 10)))
    assert (step - change) @ gram @ (step - change) < 1.0


def test_with_a_bare_link_the_load_is_a_body_by_itself():
    hollow = ARM.flange_to_link @ inertia.parameters(0.5, (0, 0, 0.05), -1e-3 * np.eye(3))
    gram, moment = problem(LAST, hollow)
    assert not inertia.is_valid(solve_valid(ARM, ARM.nominal, gram, moment, LAST))
    assert inertia.is_valid(solve_valid(ARM, ARM.nominal, gram, moment, LAST, ARM.nominal[LAST]))


def test_equations_that_are_not_finite_are_refused():
    with pytest.raises(FitError, match="not finite"):
        solve_valid(ARM, ARM.nominal, np.full((10, 10), np.nan), np.zeros(10), LAST)

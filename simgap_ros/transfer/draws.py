"""Random twins that are physically valid and fit the data.

Each is a Gaussian draw about the calibrated twin, moved to the nearest valid twin in that
Gaussian's own metric. The move then runs along the directions that the data hardly see.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from simgap_ros.arrays import Array, Indices
from simgap_ros.calibration.solver import solve_valid
from simgap_ros.drives.parameters import servo_of
from simgap_ros.drives.result import DrivenTwin, links_and_servo
from simgap_ros.drives.servo import Servo
from simgap_ros.errors import InputError
from simgap_ros.gaussian import narrowed
from simgap_ros.model.arm import Arm
from simgap_ros.model.nullspace import null_space
from simgap_ros.model.probes import probe_gram
from simgap_ros.twin.priors import model_covariance
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.twin import OFFSET_SPREAD

DRIVE_FIELDS = ("armature", "coulomb", "viscous")
DRIVE_RANGE = 2.0  # a maker's rotor and friction figures are rarely better than this factor
FRICTION_RANGE = 1.25  # the factor, up and down, between one run and a cold or a warm one
LEAST_RUN_SPREAD = 0.02  # N m; no two runs agree better, whatever one of them shows
KEPT_SHARE = 0.5  # of each link's own mass distribution, so that none is drawn flat or massless


@dataclass(frozen=True, eq=False)
class DrawnTwin:
    coefficients: Array
    drive_factors: Mapping[str, Array]  # on the `DRIVE_FIELDS` that torques never saw
    sensor_offset: Array  # (joints,) N m, for one run; no model file can hold it
    servo: Servo | None = None  # where the drives were identified


def draw_twins(
    calibration: Calibration | DrivenTwin,
    count: int,
    seed: int = 0,
    runs: Sequence[Calibration] = (),
    drive_range: float = DRIVE_RANGE,
) -> list[DrawnTwin]:
    """Draw twins. `runs` are more calibrations of the same arm and load, whose spread is added."""
    return list(draws(calibration, count, seed, runs, drive_range))


def draws(
    fitted: Calibration | DrivenTwin,
    count: int,
    seed: int,
    runs: Sequence[Calibration],
    drive_range: float,
    centre: Array | None = None,
    kept: Array | float = 0.0,
) -> Iterator[DrawnTwin]:
    """Draws about `centre`, an equivalent of the twin, in which the bodies `kept` stay whole."""
    calibration, servo = links_and_servo(fitted)
    twin, arm = calibration.twin, calibration.twin.arm
    _check(arm, count, seed, runs, drive_range)
    centre = twin.coefficients if centre is None else centre
    centres = [centre, *(centre + tie.change - twin.change for tie in calibration.ties)]
    columns = _drawn_columns(arm)
    root = np.linalg.cholesky(_covariance(calibration, runs)[np.ix_(columns, columns)])
    precision = np.linalg.inv(root).T @ np.linalg.inv(root)
    unmeasured = DRIVE_FIELDS if arm.torque == "link" and servo is None else ()
    rng = np.random.default_rng(seed)
    for servo in _servos(fitted, count, rng) if isinstance(fitted, DrivenTwin) else [None] * count:
        drawn = centres[rng.integers(len(centres))].copy()
        free = drawn - kept
        free[arm.layout.links] *= 1.0 - KEPT_SHARE
        step = root @ rng.standard_normal(len(columns))
        drawn[columns] += solve_valid(arm, free, precision, precision @ step, columns)
        factors = {name: drive_range ** rng.uniform(-1.0, 1.0, arm.joints) for name in unmeasured}
        yield DrawnTwin(drawn, factors, rng.normal(0.0, OFFSET_SPREAD, arm.joints), servo)


def _servos(twin: DrivenTwin, count: int, rng: np.random.Generator) -> Iterator[Servo]:
    """From the posterior, which keeps tied figures together, and at other temperatures."""
    joints = twin.posterior.joints
    for figures in twin.posterior.draw(count, rng):
        servo = servo_of(figures, joints, twin.servo.structure)
        warmth = FRICTION_RANGE ** rng.uniform(-1.0, 1.0, joints)
        yield replace(servo, coulomb=warmth * servo.coulomb, viscous=warmth * servo.viscous)


def run_spread(calibration: Calibration) -> Array:
    """Each joint's RMS torque (N m) that held-out data left unexplained.

    Another run would have bent the fit by about as much, in another way.
    """
    twin = calibration.twin
    spread = np.full(twin.arm.joints, LEAST_RUN_SPREAD)
    if calibration.held_out_after is not None:
        spread = np.fmax(spread, calibration.held_out_after)
    if twin.baseline is not None:
        noise = twin.baseline.noise
        spread = np.fmax(spread, np.hypot(noise.misfit, noise.disturbance))
    return spread


def _covariance(calibration: Calibration, runs: Sequence[Calibration]) -> Array:
    twin = calibration.twin
    covariance = calibration.covariance + _between_runs(twin.arm, run_spread(calibration))
    if twin.baseline is not None:
        covariance = covariance + twin.baseline.covariance
    for run in runs:
        apart = run.twin.coefficients - twin.coefficients
        covariance = covariance + np.outer(apart, apart) / len(runs)
    return covariance


def _between_runs(arm: Arm, spread: Array) -> Array:
    """A maker's plausible errors, given that their torques stay near `spread` all over.

    Σ = (Σ_model⁻¹ + (r/n) G)⁻¹, for the probes' Gram matrix G in units of `spread` (N m), its rank
    r and n joints. Along the null space the torques say nothing, so the leakage directions keep
    their whole range.
    """
    columns = _drawn_columns(arm)
    part = np.ix_(columns, columns)
    seen = len(columns) - null_space(arm).shape[1]
    information = probe_gram(arm, spread)[part] * seen / arm.joints
    covariance = np.zeros((arm.layout.size,) * 2)
    covariance[part] = narrowed(model_covariance(arm)[part], information)
    return covariance


def _drawn_columns(arm: Arm) -> Indices:
    """Only what a model file can hold, so that a written twin is the drawn one."""
    layout = arm.layout
    columns = np.arange(layout.size)
    if arm.torque == "link":
        return columns[layout.links]
    friction = np.sort(np.concatenate([layout.term("coulomb"), layout.term("viscous")]))
    return np.concatenate([columns[layout.links], friction, columns[layout.armature]])


def _check(
    arm: Arm, count: int, seed: int, runs: Sequence[Calibration], drive_range: float
) -> None:
    if count < 1 or seed < 0 or not 1.0 <= drive_range <= 100.0:
        raise InputError(
            f"The count is {count}, the seed {seed} and the drive range {drive_range:g}.",
            "Give a count from 1, a seed from 0, and a range from 1 to 100.",
        )
    if any(run.twin.arm.fingerprint != arm.fingerprint for run in runs):
        raise InputError(
            "The calibrations were made on different models.", "Calibrate all with one --robot."
        )

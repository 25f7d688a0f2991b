"""Identify the drives and their controller from logs of targets, positions and torques."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.calibration.errors import LoadChangedError
from simgap_ros.calibration.solver import valid_equivalent
from simgap_ros.drives import reading
from simgap_ros.drives.equations import equations_of
from simgap_ros.drives.fit import Fit, Problem
from simgap_ros.drives.following import Followed, flange_error, follow, joined
from simgap_ros.drives.parameters import (
    LOGARITHMIC,
    Known,
    Prior,
    figures_of,
    servo_of,
)
from simgap_ros.drives.posterior import Intervals, Posterior
from simgap_ros.drives.result import DrivenTwin, TrackingErrors
from simgap_ros.drives.routine import FreeMotion
from simgap_ros.drives.selection import coupling, select, shortest_lag
from simgap_ros.drives.servo import PER_JOINT, SHARED, Servo, Structure, stock_servo
from simgap_ros.drives.stretches import targets, thinned
from simgap_ros.drives.ties import joints_in_words, ties_of
from simgap_ros.errors import FitError, InputError, SignalError
from simgap_ros.gaussian import root_of
from simgap_ros.logs.log import Log
from simgap_ros.model.arm import Arm
from simgap_ros.settings import Settings
from simgap_ros.signals.samples import Samples
from simgap_ros.twin.priors import UNIFORM_DEVIATION
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.twin import Baseline, Twin

_FINEST = 0.005  # relative; a sampled controller follows the continuous law no more closely
_LOOP_TIME = 1.0  # s; a slow log adds a relative error of about its period over this
_FINEST_TIME = 2.5e-4  # s
# How much of the shortest lag may be a delay instead, as a deviation. Only steps tell them apart.
_TRADED = {"folded": 0.4, "smooth": 1.5, "stepped": 0.05}
_SAME_TORQUE = 1e-3  # N m
# Shares of a command that the controller leaves unexplained: it is doubted, or it is left out.
_EXPLAINED_COMMAND, _FOREIGN_COMMAND = 0.05, 0.5
_WORSE = 1.5  # times the tracking's residual without a doubted command, at which it is left out too
_FOREIGN_TORQUE = {
    "link": "The commanded torque is not a PD controller's on these targets, and is left out.",
    "motor": "The torques are not what the controller gave the motors, so they give only the "
    "links. If they are measured behind the gears, pass --torque link.",
}
_DISTURBED = 4.0  # times the median distance, beyond which the RMS is that of a few stretches
_COUPLED = 0.5  # share of the residual
_CLOSE = 0.5  # mm; a twin that follows this closely needs no other kind of controller
_AT_LIMIT = 0.8  # of a torque limit; the rotor takes some torque before a link-side sensor
_FAR = 0.7  # of the tracking error; a twin that is left with more has explained nothing


@dataclass(frozen=True, eq=False)
class Identification:
    twin: DrivenTwin
    before: Followed  # on the stretches of the fit, end to end
    after: Followed


class _Selection(NamedTuple):
    problem: Problem
    link_root: Array
    fits: list[Fit]  # the best first
    weights: Array

    @classmethod
    def of(cls, links: Calibration, stretches: Sequence[Samples], known: Known) -> _Selection:
        problem, root = problem_of(links, stretches, known)
        return cls(problem, root, *select(problem, known))

    @property
    def noise(self) -> float:
        """Of the tracking in rad, as a geometric mean over the joints."""
        return float(np.exp(np.log(self.problem.noise(self.fits[0])[0]).mean()))


def identify(
    arm: Arm,
    logs: Sequence[Log],
    baseline: Baseline | None = None,
    known: Known | None = None,
    progress: Callable[[float], None] = lambda _: None,
) -> Identification:
    """Raises `SignalError` without targets or motion, and `FitError` for another controller."""
    known = known or Known()
    known.check(arm)
    if not logs:
        raise InputError("No log is given.", reading.RECORD_TARGETS)
    chosen, stride = thinned(range(len(logs)), reading.MOST_LOGS)
    logs = [logs[index] for index in chosen]
    stretches = reading.moving_stretches(logs, arm)
    progress(0.2)
    try:
        calibration, conditioning, warnings = reading.links_of(
            logs, arm, baseline, lambda done: progress(0.2 + 0.4 * done)
        )
    except (
        LoadChangedError
    ) as refusal:  # at work the load changes, which takes the monitor to sort out
        try:
            logs = [FreeMotion(log, Twin.unchanged(arm, baseline), "parts,contact") for log in logs]
            stretches = reading.moving_stretches(logs, arm)
            calibration, conditioning, warnings = reading.links_of(logs, arm, baseline)
        except SignalError:
            raise refusal from None
    calibration = replace(calibration, fitted_on=tuple(log.digest for log in logs))
    stretches = [reading.conditioned(each, arm, conditioning) for each in stretches]
    found = identify_on(calibration, stretches, known)
    if stride > 1:
        warnings += (f"One in {stride} of the logs is used, which is enough.",)
    return replace(found, twin=replace(found.twin, warnings=(*warnings, *found.twin.warnings)))


def identify_on(
    calibration: Calibration, stretches: Sequence[Samples], known: Known
) -> Identification:
    """For links that are known, and stretches with targets in rad."""
    arm, coefficients = calibration.twin.arm, calibration.coefficients
    chosen, warnings = _Selection.of(calibration, stretches, known), []
    if (unexplained := chosen.problem.unexplained_command(chosen.fits[0])) > _EXPLAINED_COMMAND:
        plain = [replace(each, commanded_torque=None) for each in stretches]
        without = _Selection.of(calibration, plain, known)
        if unexplained > _FOREIGN_COMMAND or chosen.noise > _WORSE * without.noise:
            chosen = without
            warnings.append(_FOREIGN_TORQUE[arm.torque])
    problem, root, fits, weights = chosen
    servo = servo_of(figures_of(fits[0].vector, arm.joints), arm.joints, fits[0].structure)
    refined = coefficients.copy()
    refined[arm.layout.links] += root @ fits[0].vector[-root.shape[1] :]
    refined = valid_equivalent(arm, refined, _SAME_TORQUE)
    servo, after = _under_the_likelier_limits(arm, refined, servo, stretches)
    stock = stock_servo(arm, arm.nominal, servo.stiffness, servo.damping, servo.structure)
    before = joined(follow(arm, arm.nominal, stock, stretches))
    distances = [
        flange_error(arm, each, after.real)
        for each in (after.target, before.simulated, after.simulated)
    ]
    misfit = 0.0
    if problem.equations.stepped:
        _refuse_saturation(arm, stretches, distances[2])
        misfit = float(np.median(distances[2])) / max(float(np.median(distances[0])), _CLOSE)
    _refuse_misfit(distances[0], distances[2], coupling(problem, fits[0], weights), known)
    posterior, *others = (_posterior(fit, problem, known, misfit) for fit in fits)
    intervals = _union([each.intervals() for each in (posterior, *others)], servo.structure)
    twin = DrivenTwin(
        calibration,
        refined - coefficients,
        servo,
        intervals,
        tuple(ties_of(intervals, servo.structure, [fit.structure for fit in fits[1:]])),
        TrackingErrors(*(float(np.sqrt(np.mean(each**2))) for each in distances)),
        posterior,
        1.0 / np.sqrt(np.quantile(weights[0], 0.8, axis=1)),
        tuple(_notes(servo, problem)),
        (*warnings, *_motion_warnings(stretches, distances[2])),
    )
    return Identification(twin, before, after)


def problem_of(
    calibration: Calibration, stretches: Sequence[Samples], known: Known
) -> tuple[Problem, Array]:
    """And the square root of the links' covariance, to which a gain of all the sensors adds."""
    twin, part = calibration.twin, calibration.twin.arm.layout.links
    assert twin.baseline is not None
    links = twin.coefficients[part]
    gain = UNIFORM_DEVIATION * Settings().sensor_accuracy * links
    covariance = (twin.baseline.covariance + calibration.covariance)[part, part]
    root = root_of(covariance + np.outer(gain, gain))
    equations = equations_of(
        twin.baseline.conditioning.as_mounted(twin.arm), twin.coefficients, stretches
    )
    return Problem(equations, links, root, Prior.of(twin.arm, known, root.shape[1])), root


def _posterior(fit: Fit, problem: Problem, known: Known, misfit: float) -> Posterior:
    """Widened by what sampling hides, which no number of samples averages out.

    `misfit` is the share of the tracking error that the twin leaves in closed loop. Figures that
    are off by that share would leave no more, so the data cannot rule them out.
    """
    equations = problem.equations
    joints, period = equations.position.shape[1], equations.period
    delay = len(PER_JOINT) * joints
    size, whole = delay + len(SHARED), np.linalg.inv(fit.precision)
    damping, armature = fit.vector[joints : 3 * joints].reshape(2, joints)
    unseen = misfit * np.exp(np.median(damping))  # s, as D/K is
    hidden, timing = np.zeros(size), math.hypot(_FINEST_TIME, 0.05 * period, unseen)
    own = hidden[:delay].reshape(-1, joints)
    own[:LOGARITHMIC] = math.hypot(_FINEST, period / _LOOP_TIME, misfit)
    if equations.stepped and equations.command is None and known.stiffness is None:
        # Steps show K times the links so sharply that the sensors' own errors are what is left.
        own[0] = np.hypot(own[0], problem.scale_error())
    # An error t in when a velocity or a position counts is an armature D·t or a viscous term K·t.
    own[2] = np.minimum(np.hypot(own[2], 2.0 * timing * np.exp(damping - armature)), 1.0)
    own[LOGARITHMIC] = hidden[delay + (known.delay is not None)] = timing
    covariance = whole[:size, :size] + np.diag(hidden**2)
    if known.delay is None:
        shortest = shortest_lag(equations)
        kind = "stepped" if equations.stepped else "smooth"
        share = _TRADED["folded" if fit.vector[delay + 1] < shortest else kind]
        traded = share * shortest * np.array([1.0, -1.0])
        covariance[delay : delay + 2, delay : delay + 2] += np.outer(traded, traded)
    return Posterior(fit.vector[:size], (fit.vector - whole @ fit.gradient)[:size], covariance)


def _union(each: Sequence[Intervals], structure: Structure) -> Intervals:
    ends = {name: np.array([one[name] for one in each]) for name in each[0]}
    whole = {k: np.stack([x[..., 0].min(0), x[..., 1].max(0)], -1) for k, x in ends.items()}
    whole["inertia_share"] *= structure.inertia_feedforward
    whole["uncompensated_mass"] *= structure.gravity_compensation
    return whole


def _under_the_likelier_limits(
    arm: Arm, coefficients: Array, servo: Servo, stretches: Sequence[Samples]
) -> tuple[Servo, Followed]:
    """The model's torque limits hold, unless the arm is seen to go beyond them."""
    asked = _most_asked(servo, stretches)
    servos = [servo]
    if np.any(asked > 0.5 * arm.drives("torque_limit")):
        servos.append(replace(servo, structure=replace(servo.structure, torque_limits=False)))
    runs = [joined(follow(arm, coefficients, each, stretches)) for each in servos]
    misses = [np.linalg.norm(run.simulated - run.real) for run in runs]
    beyond = misses[-1] < 0.9 * misses[0]
    return servos[int(beyond)], runs[int(beyond)]


def _most_asked(servo: Servo, stretches: Sequence[Samples]) -> Array:
    """N m that the controller would ask of each joint at most, without gravity, delay or lag."""
    plain, peaks = servo.as_plain_pd(), []
    for each in stretches:
        damped = servo.structure.feedforward * targets(each) - each.position
        torque = plain.stiffness * (targets(each) - each.position)
        torque += plain.damping * np.gradient(damped, each.time, axis=0)
        peaks.append(np.abs(torque).max(axis=0))
    return np.asarray(np.max(peaks, axis=0))


def _refuse_saturation(arm: Arm, stretches: Sequence[Samples], left: Array) -> None:
    """What a torque limit leaves of a step's kick depends on the controller's own period."""
    peak = np.max([np.abs(each.torque).max(axis=0) for each in stretches], axis=0)
    joints = (np.flatnonzero(peak > _AT_LIMIT * arm.drives("torque_limit")) + 1).tolist()
    if joints and (error := float(np.median(left))) > _CLOSE:
        raise FitError(
            f"A linear PD controller does not fit: its twin stays {error:.2g} mm from the arm. The "
            f"targets' steps drive {joints_in_words(joints)} to the torque limit, as when their "
            "rate is fed forward.",
            "Interpolate or filter the targets, or send zero as their velocity, and record again.",
        )


def _refuse_misfit(tracking: Array, left: Array, coupled: float, known: Known) -> None:
    """By the median distances in mm, which a passing contact does not move."""
    error, size = float(np.median(left)), float(np.median(tracking))
    if error <= _CLOSE or (coupled < _COUPLED and error < _FAR * size):
        return
    cause = (
        f"A joint-space PD controller does not fit: its twin stays {error:.2g} mm from the arm, "
        f"which is {size:.2g} mm from its targets."
    )
    remedy = "Record free motion under a joint position or joint impedance controller"
    if coupled >= _COUPLED:
        cause += " Each joint answers to the others' errors, as under Cartesian impedance control."
    if any(value is not None for value in vars(known).values()):
        remedy += ", and try without the figures that you gave"
    raise FitError(cause, f"{remedy}. Check that the targets are that controller's, in rad.")


def _notes(servo: Servo, problem: Problem) -> Iterator[str]:
    if problem.equations.command is not None:
        yield "The commanded torques are used."
    if servo.structure.inertia_feedforward:
        yield (
            f"The controller feeds {servo.inertia_share:.0%} of the links' inertia forward, which "
            "no simulator's actuator does. The twin's files have all figures of the joints times "
            f"{1.0 / (1.0 - servo.inertia_share):.1f} instead: they track alike in free motion, "
            "and are that much too stiff in contact. The stiffness includes the gears' own."
        )
    if servo.structure.double_lag:
        yield "The lag is of second order, which the twin approximates by a delay and a lag."
    if problem.equations.stepped and servo.structure.feedforward:
        yield "The twin's velocity targets are the position targets' rate in each time step."
    if servo.structure.held:
        longer = 1e3 * problem.equations.period / 2.0
        yield (
            "Each logged target is taken to stand until the next, as a policy's does. If they run "
            f"smoothly between the samples, the delay is {longer:.0f} ms longer."
        )
    if not servo.structure.torque_limits:
        yield "The arm goes beyond the model's torque limits, so the twin has none."


def _motion_warnings(stretches: Sequence[Samples], distance: Array) -> Iterator[str]:
    usual = float(np.median(distance))
    if np.sqrt(np.mean(distance**2)) > max(_DISTURBED * usual, _CLOSE):
        yield (
            "Parts of the logs do not fit, as in contact or with a part, and count for little. "
            f"Half of the time the twin is within {usual:.2f} mm."
        )
    travel = np.max([np.ptp(each.position, axis=0) for each in stretches], axis=0)
    if still := (np.flatnonzero(travel < reading.SMALLEST_TRAVEL) + 1).tolist():
        yield f"Too little motion of {joints_in_words(still)}: those figures are mostly guesses."

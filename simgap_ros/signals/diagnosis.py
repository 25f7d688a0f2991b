"""Work out from the data what the driver does to its signals, and whether they can be used."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from simgap_ros.arrays import Array, Mask
from simgap_ros.errors import SignalError
from simgap_ros.model.arm import Arm
from simgap_ros.model.plausibility import implausible_links
from simgap_ros.signals.builder import build_rows
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.joint_order import likelier_arrangement
from simgap_ros.signals.liveness import refuse_interpolated
from simgap_ros.signals.mounting import GravityProbe, Mounting
from simgap_ros.signals.probe import Probe
from simgap_ros.signals.samples import Samples
from simgap_ros.signals.timing import measure_timing
from simgap_ros.signals.torque_kind import Gain, check_gain, faulty_link, torque_side_warnings

DEGREE = np.pi / 180.0
_BEYOND_LIMITS = 0.5  # rad
_DECIDED = 0.005  # s, the standard deviation at which a lateness that matters would show
_POOR_FIT = 0.08  # of a joint's torque scale, left over by a fit of everything
_STUCK_TIME, _TRAVEL = 3.0, 0.1  # s in which another joint moves by so many rad
_MISFIT = 0.1  # N m, about the friction of a seal, which a stuck angle leaves unexplained
_NOISE_FREE = 1e-6  # N m; no real sensor agrees with a model so well
COMPENSATED = "which is compensated."  # ends the note on timing


@dataclass(frozen=True)
class Diagnosis:
    """What is undecided stays as it was expected."""

    conditioning: Conditioning
    warnings: tuple[str, ...] = ()  # what somebody must see to, each with its remedy
    sign_decided: bool = True  # not so for an upright arm at rest
    timing_decided: bool = True  # not so without motion
    timing_deviation: float = 0.0  # s, the standard deviation of the lateness
    notes: tuple[str, ...] = ()  # what was found and is compensated


def diagnose(
    arm: Arm, samples: Samples, expected: Conditioning | None = None, again: bool = False
) -> Diagnosis:
    """`expected`, such as a baseline's, holds wherever the data do not contradict it.

    A stream that is diagnosed `again` is not searched for another order of its joints.
    """
    refuse_interpolated(samples)
    start = expected or Conditioning()
    scale, probe = _choose_unit(arm, samples, replace(start, torque_sign=1))
    notes = _check_life(samples, probe)
    if not again:
        _check_order(probe)
    warnings = _check_pose(probe)
    sign, gravity = _find_sign_and_gravity(probe, warnings)
    signed = replace(start, torque_sign=sign or start.torque_sign, position_scale=scale)
    if gravity is None and signed.torque_sign < 0:
        probe = Probe(arm, replace(probe.rows, torque=-probe.rows.torque))
    elif gravity is not None:
        arm = replace(arm, gravity=gravity)
        probe = Probe(arm, build_rows(arm, samples, signed))
    timed, deviation, apart = measure_timing(arm, samples, probe, signed)
    warnings += [_own_timing(joint, lateness) for joint, lateness in apart.items()]
    if timed != signed:
        probe = Probe(arm, build_rows(arm, samples, timed))
    if sign is not None:
        warnings += torque_side_warnings(probe)
        warnings += _check_encoders(samples, probe) or _check_fit(probe)
    elif expected is None:
        warnings.append(
            "The torques' sign is undecided, since gravity and motion load the joints too little; "
            "it is taken to be the model's. Move the arm away from upright."
        )
    notes += _describe(timed, expected)
    decided = sign is not None, deviation < _DECIDED
    return Diagnosis(timed, tuple(warnings), *decided, deviation, tuple(notes))


def no_free_stretch(paused: bool = False) -> SignalError:
    """The refusal of samples that give no row."""
    if paused:
        return SignalError(
            "The driver reports guiding, a stop or closed brakes nearly all the time.",
            "Let the arm move freely under its own control.",
        )
    return SignalError(
        "No unbroken stretch of samples is long enough to filter.",
        "Give at least a second of samples at 10 Hz or faster.",
    )


def _find_sign_and_gravity(probe: Probe, warnings: list[str]) -> tuple[int | None, Array | None]:
    """The sign if the data decide it, and gravity if they show that it is not the model's."""
    gain, mounting = Gain.of(probe), None
    if probe.moves:
        gravity = GravityProbe(probe)
        mounting = gravity.fit()
        sign = mounting.sign or gain.sign
        if mounting.tilted_from((sign or 1) * probe.arm.gravity):
            found = gravity.refined(sign or 1, (sign or 1) * mounting.gravity)
            figures = " ".join(f"{round(value, 2) + 0.0:.2f}" for value in found)
            warnings.append(
                "The base seems tilted or hanging: the torques fit another direction of gravity, "
                f"and results are wrong until it is set. Pass --gravity {figures}, or better the "
                "exact figures."
            )
            return sign, found
        if timed := mounting.time_scale_error(probe.arm.gravity):
            warnings.append(
                f"The motion is timed {timed} than its torques show it to be. Check --rate or the "
                "unit of time, and that the arm was not guided by hand."
            )
    warnings += _check_size(probe, gain, mounting)
    return gain.sign, None


def _check_size(probe: Probe, gain: Gain, mounting: Mounting | None) -> list[str]:
    """The torques are blamed for their size only if the model is not to blame."""
    try:
        found = check_gain(probe, gain, mounting)
    except SignalError as refusal:
        if (link := faulty_link(probe)) is None:
            raise
        raise SignalError("The torques are far from the model's.", link) from refusal
    link = faulty_link(probe) if found else None
    return [f"The torques are far from the model's. {link}"] if link else found


def _check_order(probe: Probe) -> None:
    if (found := likelier_arrangement(probe)) is None:
        return
    order, joint = found
    if joint is not None:
        raise SignalError(
            f"Joint {joint + 1} seems to be counted the other way round: the torques fit far "
            "better with its angle and its torque negated.",
            "Negate both in the data, or reverse that joint's axis in the model.",
        )
    moved = np.array(order) != np.arange(len(order))
    raise SignalError(
        f"The joints seem to be in the wrong order, at {_joints(moved)}: the torques fit far "
        f"better with the data's joints taken as {', '.join(str(column + 1) for column in order)}.",
        "Correct the names, or list the data's names in that order with --joints (the `joints` "
        "parameter of the node).",
    )


def _check_pose(probe: Probe) -> list[str]:
    """At rest only the joints' limits can show a wrong order."""
    beyond = _beyond_limits(probe.arm, np.median(probe.rows.position, axis=0))
    beyond &= np.isfinite(probe.arm.drives("upper"))
    if probe.moves or not beyond.any():
        return []
    return [
        f"The pose is far beyond the limits of {_joints(beyond)}, so the joints may be in the "
        "wrong order. Check the data's joint names and --robot."
    ]


def _own_timing(joint: int, lateness: float) -> str:
    return (
        f"The torque of joint {joint + 1} comes about {1e3 * abs(lateness):.0f} ms "
        f"{'later' if lateness > 0.0 else 'earlier'} than the other joints', and is used "
        "as it is. Check that joint's filter and sensor."
    )


def _choose_unit(arm: Arm, samples: Samples, start: Conditioning) -> tuple[float, Probe]:
    """Degrees are only tried beyond the limits: they make any arm look upright and unloaded."""
    radians, degrees = (
        _beyond_limits(arm, position).any(axis=1).mean()
        for position in (samples.position, DEGREE * samples.position)
    )
    huge = np.abs(samples.position).max() > 2.0 * np.pi + _BEYOND_LIMITS
    tried = radians > 0.1 and (huge or degrees < radians)
    scales = {1.0, start.position_scale, *([DEGREE] if tried else [])}
    probes = {}
    for scale in scales:
        rows = build_rows(arm, samples, replace(start, position_scale=scale))
        if not len(rows):
            raise no_free_stretch(samples.paused is not None and bool(samples.paused.any()))
        probes[scale] = Probe(arm, rows)
    return min(probes.items(), key=lambda item: _distance_from_model(item[1]))


def _beyond_limits(arm: Arm, position: Array) -> Mask:
    lower = np.maximum(arm.drives("lower"), -2.0 * np.pi) - _BEYOND_LIMITS
    upper = np.minimum(arm.drives("upper"), 2.0 * np.pi) + _BEYOND_LIMITS
    return (position < lower) | (position > upper)


def _distance_from_model(probe: Probe) -> float:
    differences = (probe.torque - sign * probe.rigid_torque for sign in (1, -1))
    return min(float(np.mean((difference / probe.scales) ** 2)) for difference in differences)


def _check_life(samples: Samples, probe: Probe) -> list[str]:
    """Refuse torques that cannot be measurements."""
    if not samples.torque.any():
        raise SignalError("The effort is all zero.", "Use the real driver's own topic.")
    constant = np.ptp(samples.torque, axis=0) == 0.0
    dead = constant & (np.ptp(probe.rigid_torque, axis=0) > 0.02 * probe.scales)
    if dead.any():
        raise SignalError(
            f"The effort of {_joints(dead)} never changes, although the arm moves.",
            "Use a topic with the measured torque of every joint.",
        )
    if not constant.all() or np.ptp(samples.position, axis=0).any():
        return []
    if (np.abs(np.abs(probe.torque) - np.abs(probe.rigid_torque)) < _NOISE_FREE).any():
        return ["No value ever changes. That is taken for a simulated arm at rest, without noise."]
    raise SignalError(
        "The stream is frozen: the stamps are fresh, but no value ever changes.",
        "Restart the driver, and use its own topic rather than one that is sent again on a timer.",
    )


def _check_encoders(samples: Samples, probe: Probe) -> list[str]:
    """On a moving arm every real encoder flickers. A simulated joint that rests fits the model."""
    travel = np.ptp(samples.between(samples.time[-1] - _STUCK_TIME, np.inf).position, axis=0)
    stuck = travel == 0.0
    if not (stuck.any() and travel.max() > _TRAVEL and probe.plain_fit.misfit.max() > _MISFIT):
        return []
    return [
        f"The angle of {_joints(stuck)} never changes while the others move, and the torques fit "
        "poorly. If it does turn, its encoder is stuck and results are wrong: restart the driver."
    ]


def _check_fit(probe: Probe) -> list[str]:
    poor = probe.plain_fit.misfit > _POOR_FIT * probe.scales
    if not (poor.any() and probe.moves):
        return []
    remedy = " ".join(implausible_links(probe.arm)) or (
        "Check --robot, the order and direction of the joints and the unit of time, and that "
        "nothing pushes the arm or changes its load."
    )
    return [f"The torque of {_joints(poor)} fits no arm like the model. {remedy}"]


def _describe(found: Conditioning, expected: Conditioning | None) -> list[str]:
    notes = []
    if found.position_scale != 1.0:
        notes.append("The positions are in degrees, and are converted to radians.")
    if found.torque_sign < 0:
        notes.append("The torques have the opposite sign to the model's, and are negated.")
    if found.lateness:
        kind = f"a low-pass lag of {1e3 * found.torque_lag:.0f} ms" if found.torque_lag else ""
        notes.append(
            f"The torques {'lag' if found.lateness > 0.0 else 'lead'} the positions by "
            f"{1e3 * abs(found.lateness):.1f} ms ({kind or 'a delay'}), {COMPENSATED}"
        )
    if expected is not None and found != expected:
        notes.append(
            "The signals' sign, unit or timing differs from what was expected; this data's own "
            "is used, as after a change in the driver's settings."
        )
    return notes


def _joints(chosen: Mask) -> str:
    numbers = [str(index + 1) for index in np.flatnonzero(chosen)]
    return f"joint{'s' * (len(numbers) > 1)} {', '.join(numbers)}"

"""The signatures of all the faults that a residual is searched for."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from simgap_ros.findings.gears import gears
from simgap_ros.findings.plateau import BAND, flat_top
from simgap_ros.findings.scene import Scene
from simgap_ros.findings.signature import WHOLE, Signature, on_joint
from simgap_ros.findings.timing import SMALLEST_SHIFT
from simgap_ros.signals.rows import ROW_PERIOD
from simgap_ros.simulation.distortion import slew_limited
from simgap_ros.simulation.dynamics import flange_jacobian

_DEADBAND_WIDTHS = (0.15, 0.3, 0.6, 1.2)  # N m
_RAMP_SPREAD = 0.01  # of the steepest slope, by which the rows of one ramp may differ
_FEWEST_BRAKING = 10  # rows
_BRIEF_SHARE = 0.3  # of the rows
_JUMP_MARGIN = 10  # rows on each side of a jump


def signatures(scene: Scene) -> list[Signature]:
    """All that the motion could reveal."""
    sources = (_timing, sensor_faults, _jumps, _limits, _deadbands, gears, _cables)
    return [
        each
        for source in sources
        for each in source(scene)
        if each.columns.any()
        and (scene.moved.any() if each.joint is None else scene.moved[each.joint])
    ]


def _timing(scene: Scene) -> Iterator[Signature]:
    late = -scene.series.rate(scene.smooth_expected)
    for joint in (None, *range(scene.arm.joints)):
        yield Signature("delay", joint, on_joint(late, joint), 0.03, (SMALLEST_SHIFT, 0.5))


def sensor_faults(scene: Scene) -> Iterator[Signature]:
    rows = scene.rows
    elapsed = np.outer(rows.time - rows.time[0], np.ones(scene.arm.joints))
    progress = elapsed / elapsed[-1]
    drifts = {
        "offset": progress,
        "settling offset": np.expm1(-3.0 * progress) / np.expm1(-3.0),
        "friction": progress * scene.series.sign(rows.velocity),
    }
    percent = scene.series.smoothed(scene.expected) / 100.0
    for joint in range(scene.arm.joints):
        yield Signature("sensor_gain", joint, on_joint(percent, joint), 10.0, (2.0, 100.0))
        for form, shape in drifts.items():
            columns = on_joint(shape, joint)
            yield Signature("thermal_drift", joint, columns, 1.0, (0.2, np.inf), form=form)


def _jumps(scene: Scene) -> Iterator[Signature]:
    """A sensor's offset that jumps, at the moment when the leftover moves most."""
    leftover = scene.leftover(scene.fit)
    index = np.arange(len(leftover))[:, None]
    moves = np.abs(scene.series.rate(scene.series.smoothed(leftover, 2)))
    moves *= scene.series.widened(scene.rows.stillness) < 0.5  # friction jumps at a stop
    onset = _JUMP_MARGIN + np.argmax(moves[_JUMP_MARGIN:-_JUMP_MARGIN], axis=0)
    after = np.clip(index - onset + 0.5, 0.0, 1.0)
    for joint in range(scene.arm.joints):
        yield Signature(
            "sensor_bias", joint, on_joint(after, joint), 1.0, (0.2, np.inf), form="jump"
        )


def _limits(scene: Scene) -> Iterator[Signature]:
    """A limit's level is read from the signal itself, so its column must fit with a size of 1."""
    rows, expected = scene.rows, scene.expected
    slope = np.abs(scene.series.rate(rows.torque))
    ramps = flat_top(
        slope, np.maximum(scene.row_noise / ROW_PERIOD, _RAMP_SPREAD * slope.max(axis=0))
    )
    margin = 0.5 * BAND * scene.row_noise
    clipped = np.clip(expected, rows.torque.min(axis=0) + margin, rows.torque.max(axis=0) - margin)
    for joint in range(scene.arm.joints):
        flat, lost = scene.plateau[:, joint], on_joint(clipped - expected, joint)
        if scene.fit.mostly_quiet:  # then even a peak too brief to look flat can be judged
            flat = flat | (np.abs(lost[:, joint, 0]) > 2.0 * margin[joint])
        if flat.any() and lost[flat, joint].std() > margin[joint]:
            level = np.median(np.abs(rows.torque[flat & (lost[:, joint, 0] != 0.0), joint]))
            yield Signature("saturation", joint, lost, 1.0, WHOLE, 1, level, "signal")
        if ramps[:, joint].any() and slope[:, joint].max() * ROW_PERIOD > 4.0 * margin[joint]:
            rate = np.median(slope[ramps[:, joint], joint])
            behind = slew_limited(rows.time, expected[:, joint], rate)[:, None] - expected
            yield Signature("rate_limit", joint, on_joint(behind, joint), 1.0, WHOLE, 1, rate)


def _deadbands(scene: Scene) -> Iterator[Signature]:
    """A drive's makes the logged command larger than the load; a sensor's makes it smaller."""
    sharp, measured = scene.series.sign(scene.expected), scene.rows.torque
    # Where the torque always has the sign of the speed, a deadband is just more friction.
    braking = (sharp * scene.rows.velocity < 0.0) & (
        scene.series.widened(scene.rows.stillness) < 0.1
    )
    for joint in map(int, np.flatnonzero(braking.sum(axis=0) >= _FEWEST_BRAKING)):
        yield Signature("deadband", joint, on_joint(sharp, joint), 0.5, (0.1, np.inf))
        for width in _DEADBAND_WIDTHS:
            swallowed = on_joint(np.clip(scene.expected / width, -1.0, 1.0), joint)
            yield Signature("deadband", joint, swallowed, 0.5, (0.7 * width, 1.5 * width), -1)
            # The measured torque holds the residual, so only its brief passages may be used.
            if np.mean(np.abs(measured[:, joint]) < width) < _BRIEF_SHARE:
                lost = on_joint(np.clip(measured / width, -1.0, 1.0), joint)
                yield Signature("deadband", joint, lost, 0.5, (0.7 * width, 1.5 * width), 1)


def _cables(scene: Scene) -> Iterator[Signature]:
    position = scene.rows.position
    away = position.mean(axis=0) - position
    for joint in range(scene.arm.joints):
        yield Signature("cable", joint, -on_joint(away, joint), 1.0, (0.1, np.inf), 1, form="joint")
    pull = -np.swapaxes(flange_jacobian(scene.arm, position), 1, 2)
    yield Signature("cable", None, pull, 5.0, (1.0, np.inf), form="flange")
    # Along gravity it differs from a tool only by its lack of inertia, so it has its own test.
    down = scene.arm.gravity / (np.linalg.norm(scene.arm.gravity) or 1.0)
    yield Signature("cable", None, pull @ down[:, None], 5.0, (1.0, np.inf), form="flange")

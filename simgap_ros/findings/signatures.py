"""The signatures of all the faults that a residual is searched for."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.findings.scene import BAND, Scene, flat_top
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

_SMALLEST_PLAY = 2e-4  # rad, two steps of a typical encoder
_GAPS = (5e-4, 1.5e-3, 4.5e-3, 1.35e-2)  # rad; each stands for a third to three times as much
_LOAD_SMOOTHING = (0, 4)  # passes; a ringing gear needs none, and a slow load's noise needs some
_SUBSTEPS = 5  # per row, for a link's flight across its gap
_LONGEST_DWELL = 24  # rows around a reversal that can be bridged
_FEWEST_REVERSALS = 3


def signatures(scene: Scene) -> list[Signature]:
    """All that the motion could reveal."""
    sources = (_timing, sensor_faults, _jumps, _limits, _deadbands, _gears, _cables)
    return [
        each
        for source in sources
        for each in source(scene)
        if each.columns.any()
        and (scene.moved.any() if each.joint is None else scene.moved[each.joint])
    ]


def _timing(scene: Scene) -> Iterator[Signature]:
    late = -scene.filters.rate(scene.smooth_expected)
    for joint in (None, *range(scene.arm.joints)):
        yield Signature("delay", joint, on_joint(late, joint), 0.03, (SMALLEST_SHIFT, 0.5))


def sensor_faults(scene: Scene) -> Iterator[Signature]:
    rows = scene.rows
    elapsed = np.outer(rows.time - rows.time[0], np.ones(scene.arm.joints))
    progress = elapsed / elapsed[-1]
    drifts = {
        "offset": progress,
        "settling offset": np.expm1(-3.0 * progress) / np.expm1(-3.0),
        "friction": progress * scene.filters.sign(rows.velocity),
    }
    percent = scene.filters.smoothed(scene.expected) / 100.0
    for joint in range(scene.arm.joints):
        yield Signature("sensor_gain", joint, on_joint(percent, joint), 10.0, (2.0, 100.0))
        for form, shape in drifts.items():
            columns = on_joint(shape, joint)
            yield Signature("thermal_drift", joint, columns, 1.0, (0.2, np.inf), form=form)


def _jumps(scene: Scene) -> Iterator[Signature]:
    """A sensor's offset that jumps, at the moment when the leftover moves most."""
    leftover = scene.leftover(scene.fit)
    index = np.arange(len(leftover))[:, None]
    moves = np.abs(scene.filters.rate(scene.filters.smoothed(leftover, 2)))
    moves *= scene.filters.widened(scene.rows.stillness) < 0.5  # friction jumps at a stop
    onset = _JUMP_MARGIN + np.argmax(moves[_JUMP_MARGIN:-_JUMP_MARGIN], axis=0)
    after = np.clip(index - onset + 0.5, 0.0, 1.0)
    for joint in range(scene.arm.joints):
        yield Signature(
            "sensor_bias", joint, on_joint(after, joint), 1.0, (0.2, np.inf), form="jump"
        )


def _limits(scene: Scene) -> Iterator[Signature]:
    """A limit's level is read from the signal itself, so its column must fit with a size of 1."""
    rows, expected = scene.rows, scene.expected
    slope = np.abs(scene.filters.rate(rows.torque))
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
    sharp, measured = scene.filters.sign(scene.expected), scene.rows.torque
    # Where the torque always has the sign of the speed, a deadband is just more friction.
    braking = (sharp * scene.rows.velocity < 0.0) & (
        scene.filters.widened(scene.rows.stillness) < 0.1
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


def _gears(scene: Scene) -> Iterator[Signature]:
    """A link that is not where its encoder says, which puts every torque a little off."""
    rows, filters, links = scene.rows, scene.filters, scene.arm.layout.links
    load = rows.regressor[..., links] @ scene.refitted[links]
    bends = [-filters.smoothed(load, passes) for passes in _LOAD_SMOOTHING]
    hysteresis = 0.5 * filters.sign(rows.velocity)
    for joint in range(scene.arm.joints):
        for bend in bends:
            columns = _displaced(scene, joint, bend[:, joint])
            yield Signature("flexibility", joint, columns, 3e-4, (2e-5, 1.0), 1)
        columns = _displaced(scene, joint, hysteresis[:, joint])
        yield Signature("backlash", joint, columns, 3e-3, (_SMALLEST_PLAY, 1.0))
        yield from _missed_travel(scene, joint)
        if load[:, joint].min() < 0.0 < load[:, joint].max():
            pull = load[:, joint] / scene.derivatives[2][:, joint, joint]
            for gap in _GAPS:
                columns = _displaced(scene, joint, _flight(pull, gap) / gap)
                yield Signature("backlash", joint, columns, gap, (gap / 2.0, gap * 2.0), 1)


def _displaced(scene: Scene, joint: int, shift: Array) -> Array:
    """The column of a link `shift` = s rad ahead of its encoder: ∂τ/∂q s + ∂τ/∂q̇ ṡ + ∂τ/∂q̈ s̈."""
    shift, filters = shift[:, None], scene.filters
    motion = np.array([shift, filters.rate(shift), filters.curvature(shift)])
    return np.sum(scene.derivatives[..., joint] * motion, axis=0)[..., None]


def _flight(pull: Array, gap: float) -> Array:
    """Where a link lies in its gear's gap, which it crosses freely when its load changes sign."""
    step, edge = ROW_PERIOD / _SUBSTEPS, gap / 2.0
    fine = (np.arange(_SUBSTEPS * len(pull)) - _SUBSTEPS // 2) / _SUBSTEPS
    place, speed, places = -edge * float(np.sign(pull[0])), 0.0, []
    for kick in (step * step * np.interp(fine, np.arange(len(pull)), pull)).tolist():
        speed -= kick
        place += speed
        if not -edge < place < edge:
            place, speed = edge if place > 0.0 else -edge, 0.0
        places.append(place)
    window = np.hanning(2 * _SUBSTEPS + 1)
    averaged = np.convolve(np.pad(places, _SUBSTEPS, "edge"), window / window.sum(), "valid")
    return averaged[_SUBSTEPS // 2 :: _SUBSTEPS]


def _missed_travel(scene: Scene, joint: int) -> Iterator[Signature]:
    """An encoder with much play stops at each reversal, while its link turns round smoothly."""
    rows, filters = scene.rows, scene.filters
    velocity, acceleration = rows.velocity[:, joint], rows.acceleration[:, joint]
    dwelling = filters.widened(filters.widened(rows.stillness))[:, joint] > 0.5
    edges = np.flatnonzero(np.diff(dwelling))[int(dwelling[0]) :]
    missed, plays = np.zeros(len(rows)), []
    for first, last in zip(edges[::2], edges[1::2] + 1, strict=False):
        unbroken = rows.segment[first] == rows.segment[last]
        if unbroken and last - first <= _LONGEST_DWELL and velocity[first] * velocity[last] < 0.0:
            x, span = np.linspace(0.0, 1.0, last - first + 1), (last - first) * ROW_PERIOD
            ends = (1.0 - x) * acceleration[first] - x * acceleration[last]
            blend = x**2 * (3.0 - 2.0 * x)
            smooth = (1.0 - blend) * velocity[first] + blend * velocity[last]
            missed[first : last + 1] = (
                smooth + span * x * (1.0 - x) * ends - velocity[first : last + 1]
            )
            plays.append(np.sign(velocity[last]) * missed[first : last + 1].sum() * ROW_PERIOD)
    if len(plays) >= _FEWEST_REVERSALS and np.percentile(plays, 25) > 5.0 * _SMALLEST_PLAY:
        extra = filters.rate(missed[:, None])
        columns = (scene.mass_matrix[:, :, joint] * extra)[..., None]
        yield Signature("backlash", joint, columns, 1.0, WHOLE, 1, float(np.median(plays)))

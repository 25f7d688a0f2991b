"""Signatures of a link that is not where its encoder says, which puts every torque a little off."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.findings.scene import Scene
from simgap_ros.findings.signature import WHOLE, Signature
from simgap_ros.signals.rows import ROW_PERIOD

_SMALLEST_PLAY = 2e-4  # rad, two steps of a typical encoder
_GAPS = (5e-4, 1.5e-3, 4.5e-3, 1.35e-2)  # rad; each stands for a third to three times as much
_LOAD_SMOOTHING = (0, 4)  # passes; a ringing gear needs none, and a slow load's noise needs some
_SUBSTEPS = 5  # per row, for a link's flight across its gap
_LONGEST_DWELL = 24  # rows around a reversal that can be bridged
_FEWEST_REVERSALS = 3


def gears(scene: Scene) -> Iterator[Signature]:
    rows, series, links = scene.rows, scene.series, scene.arm.layout.links
    load = rows.regressor[..., links] @ scene.refitted[links]
    bends = [-series.smoothed(load, passes) for passes in _LOAD_SMOOTHING]
    hysteresis = 0.5 * series.sign(rows.velocity)
    for joint in range(scene.arm.joints):
        for bend in bends:
            columns = _torque(scene, joint, bend[:, joint])
            yield Signature("flexibility", joint, columns, 3e-4, (2e-5, 1.0), 1)
        columns = _torque(scene, joint, hysteresis[:, joint])
        yield Signature("backlash", joint, columns, 3e-3, (_SMALLEST_PLAY, 1.0))
        yield from _missed_travel(scene, joint)
        if load[:, joint].min() < 0.0 < load[:, joint].max():
            pull = load[:, joint] / scene.derivatives[2][:, joint, joint]
            for gap in _GAPS:
                columns = _torque(scene, joint, _flight(pull, gap) / gap)
                yield Signature("backlash", joint, columns, gap, (gap / 2.0, gap * 2.0), 1)


def _torque(scene: Scene, joint: int, shift: Array) -> Array:
    """The column of one link that is `shift` rad ahead of its encoder."""
    shift, series = shift[:, None], scene.series
    motion = np.array([shift, series.rate(shift), series.curvature(shift)])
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
    rows, series = scene.rows, scene.series
    velocity, acceleration = rows.velocity[:, joint], rows.acceleration[:, joint]
    dwelling = series.widened(series.widened(rows.stillness))[:, joint] > 0.5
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
        extra = series.rate(missed[:, None])
        columns = (scene.mass_matrix[:, :, joint] * extra)[..., None]
        yield Signature("backlash", joint, columns, 1.0, WHOLE, 1, float(np.median(plays)))

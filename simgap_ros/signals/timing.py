"""Measure how much later than the positions the torques come.

A delay d and a first-order lag T multiply the torque by exp(-s (d + T) + s² T² / 2 - …). So the
torque's first derivative measures their sum, and its second tells the two apart.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model.arm import Arm
from simgap_ros.model.regressor import regressor
from simgap_ros.signals.builder import build_rows
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.probe import Answer, Probe
from simgap_ros.signals.samples import Samples

LONGEST_LATENESS = 0.3  # s; beyond it, the expansion above no longer holds for working motions
_SMALLEST = 0.0015  # s; less is within a tick of a 1 kHz driver
_SURE = 3.0  # standard deviations, which are themselves generous
_SHORTEST_LAG = 0.015  # s; a shorter lag acts like a delay, whose undoing adds no noise
_JOINT_SCATTER = 0.002  # s by which sound joints may seem to differ, through hysteresis
_LINED_UP = 0.5  # share of a joint's misfit that may happen to look like a delay
_APART = 4.0  # standard deviations at which a joint has a timing of its own
_STEPS = 5
_CONVERGED = 0.5  # standard deviations


class Timing(NamedTuple):
    conditioning: Conditioning
    deviation: float  # s, the standard deviation of its lateness
    apart: dict[int, float]  # s by which single joints, from 0, are later than the rest


def measure_timing(arm: Arm, samples: Samples, probe: Probe, expected: Conditioning) -> Timing:
    """The expected timing, corrected if the data clearly differ.

    `probe` holds the rows under the expected conditioning. Joints with a timing of their own have
    no say in the arm's, since undoing theirs would put an error on all the sound ones.
    """
    columns = _TimingColumns(probe)
    apart = columns.joints_apart()
    answer = columns.leftover(apart)
    if not _differs(answer.value[0], answer.deviation[0]):
        return Timing(expected, float(answer.deviation[0]), apart)
    found = expected
    for _ in range(_STEPS):
        found = _corrected(found, answer)
        rows = build_rows(arm, samples, found)
        if abs(found.lateness) > LONGEST_LATENESS or not len(rows):
            return Timing(expected, np.inf, {})
        columns = _TimingColumns(Probe(arm, rows))
        apart = columns.joints_apart()
        answer = columns.leftover(apart)
        if (np.abs(answer.value[:2]) < _CONVERGED * answer.deviation[:2]).all():
            break
    found, deviation = _corrected(found, answer), float(answer.deviation[0])
    if not _differs(found.lateness - expected.lateness, deviation):
        found = expected
    elif not _differs(found.lateness, deviation):
        found = replace(found, torque_delay=0.0, torque_lag=0.0)
    return Timing(found, deviation, apart)


def _differs(difference: float, deviation: float) -> bool:
    return bool(abs(difference) > max(_SMALLEST, _SURE * deviation))


class _TimingColumns:
    """The columns −dτ/dt and d²τ/dt², for what the fitted model leaves.

    Friction stays out of τ: it builds up late after a reversal, and would pass for a delay.
    The second derivative is that of the weight alone, since the inertial torque's is mostly the
    encoders' noise, which is in the residual too. Both omissions vanish as the steps converge.
    """

    def __init__(self, probe: Probe) -> None:
        self._probe, self._target = probe, probe.torque - probe.rigid_torque
        links, position = probe.arm.layout.links, probe.rows.position
        fitted = (probe.arm.nominal + probe.plain_fit.coefficients)[links]
        rest = np.zeros_like(position)
        weight = regressor(probe.arm, position, rest, rest)[:, :, links] @ fitted
        self._late = -probe.smooth(probe.rows.regressor[:, :, links] @ fitted, 1)
        self._curved = probe.smooth(weight, 2)
        self._each = [self._late * own for own in np.eye(probe.arm.joints)]

    def leftover(self, apart: Iterable[int]) -> Answer:
        """The arm's lateness in s and its curvature in s², with these joints' timing left free."""
        others = np.ones(len(self._each))
        others[list(apart)] = 0.0
        own = [self._each[joint] for joint in apart]
        columns = [self._late * others, self._curved * others, *own]
        return self._probe.ask(columns, self._target, jackknife=True)

    def joints_apart(self) -> dict[int, float]:
        """The fewest joints, a minority, without which the others agree; and by how much later."""
        if not self._probe.moves:
            return {}
        answer = self._probe.ask([*self._each, self._curved], self._target, jackknife=True)
        imitated = _LINED_UP * answer.misfit / np.sqrt(np.mean(self._late**2, axis=0) + 1e-12)
        covariance = answer.covariance[:-1, :-1] + np.diag(imitated**2 + _JOINT_SCATTER**2)
        joints = len(covariance)

        def contrasts(apart: tuple[int, ...]) -> Array:
            """Each row is one joint's lateness less the weighted mean of the other alike ones."""
            weights = (1.0 - np.eye(joints)) / np.diag(covariance)
            weights[:, list(apart)] = 0.0
            return np.eye(joints) - weights / weights.sum(axis=1, keepdims=True)

        def discord(apart: tuple[int, ...]) -> float:
            rows = np.delete(contrasts(apart), list(apart), axis=0)
            deviations = np.sqrt(np.sum(rows @ covariance * rows, axis=1))
            return float(np.max(np.abs(rows @ answer.value[:-1]) / deviations))

        for count in range((joints + 1) // 2 if joints > 2 else 0):
            apart = min(combinations(range(joints), count), key=discord)
            if discord(apart) < _APART:
                return {
                    joint: float(contrasts(apart)[joint] @ answer.value[:-1]) for joint in apart
                }
        return {}


def _corrected(timing: Conditioning, leftover: Answer) -> Conditioning:
    late, curved = leftover.value[:2]
    total = timing.lateness + late
    half_square = (timing.torque_lag**2 - late**2) / 2.0 + curved
    lag = min(np.sqrt(2.0 * half_square), total) if half_square > 0.0 else 0.0
    if lag < _SHORTEST_LAG or half_square < leftover.deviation[1]:
        lag = 0.0
    return replace(timing, torque_delay=float(total - lag), torque_lag=float(lag))

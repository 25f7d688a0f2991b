"""Measure how much later than the positions the torques come.

A delay d and a first-order lag T multiply the torque by exp(-s (d + T) + s² T² / 2 - …). So the
torque's first derivative measures their sum, and its second tells the two apart.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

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
_STEPS = 5
_CONVERGED = 0.5  # standard deviations


def measure_timing(
    arm: Arm, samples: Samples, probe: Probe, expected: Conditioning
) -> tuple[Conditioning, float]:
    """The expected timing, corrected if the data clearly differ; and its standard deviation.

    `probe` holds the rows under the expected conditioning.
    """
    answer = _leftover(probe)
    if not _differs(answer.value[0], answer.deviation[0]):
        return expected, float(answer.deviation[0])
    found = expected
    for _ in range(_STEPS):
        found = _corrected(found, answer)
        rows = build_rows(arm, samples, found)
        if abs(found.lateness) > LONGEST_LATENESS or not len(rows):
            return expected, np.inf
        answer = _leftover(Probe(arm, rows))
        if (np.abs(answer.value) < _CONVERGED * answer.deviation).all():
            break
    found = _corrected(found, answer)
    if not _differs(found.lateness - expected.lateness, answer.deviation[0]):
        return expected, float(answer.deviation[0])
    if not _differs(found.lateness, answer.deviation[0]):
        found = replace(found, torque_delay=0.0, torque_lag=0.0)
    return found, float(answer.deviation[0])


def _differs(difference: float, deviation: float) -> bool:
    return bool(abs(difference) > max(_SMALLEST, _SURE * deviation))


def _leftover(probe: Probe) -> Answer:
    """The coefficients of -dτ/dt and d²τ/dt² in what the fitted model leaves.

    Friction stays out of τ: it builds up late after a reversal, and would pass for a delay.
    The second derivative is that of the weight alone, since the inertial torque's is mostly the
    encoders' noise, which is in the residual too. Both omissions vanish as the steps converge.
    """
    links, target = probe.arm.layout.links, probe.torque - probe.rigid_torque
    fitted = probe.arm.nominal + probe.ask([], target).coefficients
    torque = probe.rows.regressor[:, :, links] @ fitted[links]
    rest = np.zeros_like(probe.rows.position)
    weight = regressor(probe.arm, probe.rows.position, rest, rest)[:, :, links] @ fitted[links]
    return probe.ask([-probe.smooth(torque, 1), probe.smooth(weight, 2)], target, jackknife=True)


def _corrected(timing: Conditioning, leftover: Answer) -> Conditioning:
    late, curved = leftover.value
    total = timing.lateness + late
    half_square = (timing.torque_lag**2 - late**2) / 2.0 + curved
    lag = min(np.sqrt(2.0 * half_square), total) if half_square > 0.0 else 0.0
    if lag < _SHORTEST_LAG or half_square < leftover.deviation[1]:
        lag = 0.0
    return replace(timing, torque_delay=float(total - lag), torque_lag=float(lag))

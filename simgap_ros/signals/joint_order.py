"""Notice that the data's joints are in another order, or turn another way, than the model's."""

from __future__ import annotations

import heapq
from itertools import combinations
from typing import NamedTuple

import numpy as np

from simgap_ros.gaussian import gram_of, posterior_covariance
from simgap_ros.model.plausibility import implausible_links
from simgap_ros.model.regressor import regressor
from simgap_ros.signals.probe import Probe

Order = tuple[int, ...]  # for each of the model's joints, the data's column

_POSES = 32  # spread over the data; few, since each order needs a regressor of its own
_SHORTEST = 2.5  # s
_BEYOND_LIMITS = 0.2  # rad
_FLOOR = 0.002  # of the largest joint's torque scale: a real arm's misfit, which decides nothing
_POOR = 4.0  # floors of misfit, as a geometric mean over the joints, above which none fits
_CLEAR = np.log(6.0)  # by which another order must shrink the product of the joints' misfits
_TIE = 1.0  # within which further orders are tried, once one has beaten the given one
_MOST_TRIALS = 400


class Arrangement(NamedTuple):
    order: Order
    reversed_joint: int | None = None  # from 0; its angle and torque are counted the other way


def likelier_arrangement(probe: Probe) -> Arrangement | None:
    """One that fits the torques well, and far better than the joints as they are given.

    The search is best-first over exchanges of two joints, from the given order and its reverse.
    A single reversed joint is its rival, since some order often fits that nearly as well.
    """
    # Some order would fit a few poses by chance, or make up for an absurd link.
    brief = np.ptp(probe.rows.time) < _SHORTEST
    if brief or not probe.moves or any(implausible_links(probe.arm)):
        return None
    misfit, joints = _Misfit(probe), probe.arm.joints
    given, poor = tuple(range(joints)), joints * np.log(_POOR)
    scores = {order: misfit.of(order) for order in (given, given[::-1])}
    if scores[given] < _CLEAR:
        return None
    turned, joint = min((misfit.of(given, joint), joint) for joint in given)
    queue = sorted((score, order) for order, score in scores.items())
    while queue and len(scores) < _MOST_TRIALS:
        score, order = heapq.heappop(queue)
        best = min(turned, *scores.values())
        if best < poor and score > best + _TIE * (best < scores[given]):
            break
        for first, second in combinations(given, 2):
            swapped = list(order)
            swapped[first], swapped[second] = order[second], order[first]
            if (other := tuple(swapped)) not in scores:
                scores[other] = misfit.of(other)
                heapq.heappush(queue, (scores[other], other))
    order = min(scores, key=scores.__getitem__)
    if min(turned, scores[order]) > min(scores[given] - _CLEAR, poor):
        return None
    return Arrangement(given, joint) if turned < scores[order] else Arrangement(order)


class _Misfit:
    """Σⱼ log(RMSⱼ / floor) of what a tool, offsets and dry friction leave, under either sign.

    Each joint that passes its limits adds 1.
    """

    def __init__(self, probe: Probe) -> None:
        rows, layout = probe.rows, probe.arm.layout
        chosen = np.linspace(0, len(probe.torque) - 1, _POSES).astype(int)
        state = (rows.position, rows.velocity, rows.acceleration)
        self._state = [probe.smooth(values)[chosen] for values in state]
        self._arm, self._torque = probe.arm, probe.torque[chosen]
        self._free = np.r_[layout.link(-1), layout.term("offset"), layout.term("coulomb")]
        # An effort that is too small must not pass for an arm that stands upright in another order.
        self._floor = _FLOOR * min(probe.scales.max(), 2.0 * np.abs(probe.torque).max() + 1e-3)
        self._prior = probe.prior[self._free]
        self._noise = np.hypot(self._floor, 0.02 * probe.scales)
        self._limits = [probe.arm.drives(limit) for limit in ("lower", "upper")]

    def of(self, order: Order, reversed_joint: int | None = None) -> float:
        """Σ ½·ln(1 + mean r²/floor²) over the joints, for what a lenient fit leaves in N m.

        It is that of the better sign, plus one for each joint that is then beyond its limits.
        """
        columns, signs = list(order), np.where(np.arange(len(order)) == reversed_joint, -1.0, 1.0)
        state = [signs * values[:, columns] for values in self._state]
        matrix = regressor(self._arm, *state)
        design = (matrix[..., self._free] * self._prior / self._noise[:, None]).reshape(
            -1, len(self._free)
        )
        signed = self._torque[:, columns, None] * np.outer(signs, [1.0, -1.0])
        target = (signed - (matrix @ self._arm.nominal)[..., None]) / self._noise[:, None]
        flat = target.reshape(-1, 2)
        fitted = posterior_covariance(gram_of(design)) @ (design.T @ flat)
        left = (flat - design @ fitted).reshape(target.shape) * self._noise[:, None]
        logs = 0.5 * np.log1p(np.mean(left**2, axis=0) / self._floor**2).sum(axis=0)
        beyond = np.abs(state[0] - np.clip(state[0], *self._limits)).max(axis=0) > _BEYOND_LIMITS
        return float(logs.min() + beyond.sum())

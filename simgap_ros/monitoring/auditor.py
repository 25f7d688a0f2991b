"""The e-detector: for each onset and each bet, the evidence that a lasting change began there."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass

import numpy as np
from scipy.linalg.blas import dgemm

from simgap_ros.arrays import Array, Indices
from simgap_ros.monitoring.bets import MASS_SCALE, WIDTH, Bets
from simgap_ros.monitoring.evidence import log_sum, mixture_log_evidence
from simgap_ros.monitoring.kalman import Belief, Innovation, Prediction
from simgap_ros.signals.rows import ROW_PERIOD

YOUNGEST = 4  # rows that a change must last, since one bad sample spreads over up to three
_KEPT = 3  # older onsets kept for their evidence
_ANCHOR_ROWS = (64, 512, 4096)  # periods of the onsets that catch slow changes
_RUN_START = len(_ANCHOR_ROWS)  # the slot of the onset at the start of the run
_FIRST_FREE = _RUN_START + 1
_SLOTS = _FIRST_FREE + YOUNGEST + _KEPT
_BLUR = 3  # rows before an onset that the change may already touch
_NEGLIGIBLE = -2.0  # evidence below which the tolerance need not be weighed
_SUSPECT_MARGIN = 4.0  # of log evidence, behind the best bet
_OCCAM = 8.0  # typical log cost of not knowing a change's size


@dataclass(frozen=True, eq=False)
class Suspicion:
    onset: float
    suspects: tuple[str, ...]
    evidence: float
    before: Belief  # from just before the onset


def alarm_threshold(false_alarm_days: float) -> float:
    """An e-detector's mean run length on an unchanged arm is at least its threshold, in rows."""
    return float(np.log(false_alarm_days * 86400.0 / ROW_PERIOD))


class Auditor:
    """Carries the signature that each change would leave in the innovations (Willsky and Jones).

    Dropping an onset only lowers the sum of evidence, so keeping the few best stays valid.
    """

    def __init__(self, bets: Bets, state_size: int) -> None:
        self.bets = bets
        width = bets.directions.shape[1]
        self._absorbed = np.zeros((state_size, _SLOTS, width))  # what the filter has swallowed
        self._moments = np.zeros((_SLOTS, width + 1, width + 1))
        last = len(bets.names) - 1
        self._blocks = [self._block(list(range(last))), self._block([last])]
        self._age = np.zeros(_SLOTS, int)
        self._onsets: list[tuple[float, Belief] | None] = [None] * _SLOTS
        self._recent: deque[Belief] = deque(maxlen=_BLUR + 1)
        self._log_evidence = np.full((_SLOTS, len(bets.names)), -np.inf)
        self._rows = 0
        self._information = np.zeros(width // WIDTH)
        self.evidence = -np.inf

    def restart(self) -> None:
        """Forget all onsets: the next row is the start of a run."""
        self._rows, self.evidence = 0, -np.inf
        self._recent.clear()

    def observe(self, before: Belief, prediction: Prediction, innovation: Innovation) -> None:
        self._recent.append(before)
        self._open_onsets(prediction.step.time)
        self._accumulate(prediction, innovation)
        self._log_evidence = self._weigh() + self.bets.log_weights
        self._log_evidence[self._age < YOUNGEST] = -np.inf
        self.evidence = log_sum(self._log_evidence)

    def suspicion(self) -> Suspicion:
        slot = int(self._log_evidence.max(axis=1).argmax())
        scores, onset = self._log_evidence[slot], self._onsets[slot]
        assert onset is not None
        order = np.argsort(-scores)[:3]
        names = [
            self.bets.names[bet] for bet in order if scores[bet] > scores.max() - _SUSPECT_MARGIN
        ]
        return Suspicion(onset[0], tuple(dict.fromkeys(names)), self.evidence, onset[1])

    def detectable(self, threshold: float) -> Array:
        """For each group, the smallest step (kg or N m) that the last seconds would have revealed."""
        with np.errstate(divide="ignore"):
            spread = 1.0 / np.sqrt(self._information)
        null = self.bets.null_scale[::WIDTH]
        return np.sqrt(2.0 * (threshold + _OCCAM)) * np.hypot(spread, null)

    def payload_since_start(self) -> tuple[float, float]:
        """Mean and deviation (kg) of a payload change just before the run's first row."""
        columns = self.bets.columns(len(self.bets.shapeless) - 1)
        moments = self._moments[_RUN_START]
        covariance = np.linalg.inv(np.eye(WIDTH) + moments[np.ix_(columns, columns)])
        mean = covariance[0] @ moments[columns, -1]
        return MASS_SCALE * float(mean), MASS_SCALE * float(np.sqrt(covariance[0, 0]))

    def _block(self, bets: list[int]) -> tuple[Indices, Array, Array]:
        """Flat indices of some bets' Gram matrices, and the factors for the bet and for its null."""
        size = self._moments.shape[1]
        columns = np.array([[*self.bets.columns(bet), size - 1] for bet in bets])
        scale = np.where(columns < size - 1, self.bets.scales[bets, None], 1.0)
        null = np.append(self.bets.null_scale, 1.0)[columns]
        flat = columns[:, :, None] * size + columns[:, None, :]
        return flat, scale[:, :, None] * scale[:, None, :], null[:, :, None] * null[:, None, :]

    def _open_onsets(self, time: float) -> None:
        if self._rows == 0:
            self._onsets = [None] * _SLOTS
            self._age[:] = -(2**40)  # unused slots never count
            self._log_evidence[:] = -np.inf
            slots = [_RUN_START]
        else:
            best = self._log_evidence[_FIRST_FREE:].max(axis=1)
            age = self._age[_FIRST_FREE:]
            best[(age >= 0) & (age < YOUNGEST)] = np.inf
            slots = [_FIRST_FREE + int(best.argmin())]
        for slot, period in enumerate(_ANCHOR_ROWS):
            if self._rows % period == slot + 1:  # staggered, so that no onset counts thrice
                slots = [slot, *slots]
        if 0 in slots and self._age[0] >= _ANCHOR_ROWS[0] - 1:
            self._information = self._moments[0].diagonal()[:-1:WIDTH].copy()
        for slot in slots[:1]:
            self._absorbed[:, slot] = self._moments[slot] = self._age[slot] = 0
            self._onsets[slot] = (time, self._recent[0])
        self._rows += 1
        self._age += 1

    def _accumulate(self, prediction: Prediction, innovation: Innovation) -> None:
        absorbed, whitener = self._absorbed.reshape(len(self._absorbed), -1), innovation.whitener
        absorbed[prediction.belief.space.slow] *= prediction.decay[:, None]
        joints, width = len(whitener), self._absorbed.shape[2]
        change = whitener @ prediction.step.row.regressor[0] @ self.bets.directions
        seen = (whitener @ prediction.observation) @ absorbed
        signature = change[:, None, :] - seen.reshape(joints, _SLOTS, width)
        flat = signature.reshape(joints, -1)
        # In place, since this is the largest array that a row touches.
        dgemm(1.0, flat.T, innovation.gain.T, 1.0, absorbed.T, overwrite_c=True)
        stacked = np.empty((_SLOTS, joints, width + 1))
        stacked[:, :, :-1] = signature.transpose(1, 0, 2)
        stacked[:, :, -1] = whitener @ prediction.error
        self._moments += stacked.transpose(0, 2, 1).copy() @ stacked

    def _weigh(self) -> Array:
        """Each bet against the better of two nulls: no change, and one too small to matter."""
        flat, parts = self._moments.reshape(_SLOTS, -1), []
        for indices, factors, null_factors in self._blocks:
            moments = flat.take(indices, axis=1)
            evidence = mixture_log_evidence(moments * factors)
            slots, bets = np.nonzero((evidence > _NEGLIGIBLE) & (self._age >= YOUNGEST)[:, None])
            if len(slots):
                small = mixture_log_evidence(moments[slots, bets] * null_factors[bets])
                evidence[slots, bets] -= np.maximum(small, 0.0)
            parts.append(evidence)
        return np.concatenate(parts, axis=1)

"""The e-detector: for each onset and each bet, the evidence that a lasting change began there."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass

import numpy as np
from scipy.linalg.blas import sgemm

from simgap_ros.arrays import Array, Indices
from simgap_ros.monitoring.bets import MASS_SCALE, WHOLE_MISFIT, WIDTH, Bets
from simgap_ros.monitoring.evidence import log_sum, mixture_log_evidence
from simgap_ros.monitoring.kalman import Belief, Innovation, Prediction
from simgap_ros.signals.rows import ROW_PERIOD

YOUNGEST = 4  # rows that a change must last, since one bad sample spreads over up to three
_KEPT = 3  # older onsets kept for their evidence
_ANCHOR_ROWS = (64, 512)  # periods of the onsets that catch slow changes
_RUN_START = len(_ANCHOR_ROWS)  # the slot of the onset at the start of the run
LONGEST_RUN = 2400  # rows of motion after which that onset moves on
_FIRST_FREE = _RUN_START + 1
_SLOTS = _FIRST_FREE + YOUNGEST + _KEPT
_BLUR = 3  # rows before an onset that the change may already touch
_NEGLIGIBLE = 3.0  # log evidence below which the tolerance, far from any alarm, is not weighed
_SUSPECT_MARGIN = 8.0  # of log evidence, behind the best bet
# Rows of motion since an onset. From the first on, its evidence may come from the misfit of a new
# work area. From the second on, a repeated cycle may be counting that same misfit over and over.
_MISFIT_ROWS, _CYCLE_ROWS = 300, 500
_RUN_START_SHARE = 4.0  # of the misfit's variance at once: no step in torque vouches for that onset
_KICK = 5.0  # times a joint's noise: the scale of a heavy-tailed disturbance's rare jumps
_KICK_TIME = 3.0  # s over which it fades
# Log odds of a kick. A tool shows on several joints, so it soon fits better than one does;
# a change of one joint must outlast it.
_KICK_OR_TOOL, _KICK_OR_OTHER = -12.0, -5.0
_MOST_SUSPECTS = 3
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


class Stakes:
    """The running moments of some bets of equal width, for every onset."""

    def __init__(self, bets: Bets, chosen: list[int]) -> None:
        columns = np.array([bets.columns(bet) for bet in chosen]).T
        error = np.full((1, len(chosen)), -1)
        self._columns: Indices = np.concatenate([columns, error])
        self._variance = np.ones((len(columns), 1, 1)) * bets.scales[chosen, None] ** 2
        self._null_variance = bets.null_scale[columns][:, :, None] ** 2
        self._misfit_variance = bets.misfit_scale[columns][:, :, None] ** 2
        self.moments = np.zeros((len(columns), len(columns) + 1, len(chosen), _SLOTS))

    def add(self, signatures: Array) -> None:
        """`signatures` is (joints, directions + 1, slots), with the innovation last."""
        chosen = signatures.take(self._columns, axis=1)
        self.moments += np.einsum("jabs,jcbs->acbs", chosen[:, :-1], chosen)

    def evidence(self) -> Array:
        """(bets, slots), against no change at all."""
        return mixture_log_evidence(self.moments, self._variance)

    def harmless_evidence(self, share: Array) -> Array:
        """For each slot, the best evidence for a change too small to matter, or for the misfit."""
        variance = self._null_variance + self._misfit_variance * share
        return mixture_log_evidence(self.moments, variance).max(axis=0)


class Auditor:
    """Carries the signature that each change would leave in the innovations (Willsky and Jones).

    Dropping an onset only lowers the sum of evidence, so keeping the few best stays valid.
    """

    def __init__(self, bets: Bets, state_size: int) -> None:
        self.bets = bets
        width, last = bets.directions.shape[1], len(bets.names) - 1
        joints = len(bets.shapeless)
        # What the filter has swallowed of each change. This is the largest array that a row
        # touches, and single precision will do: the filter's own feedback corrects its rounding.
        self._absorbed = np.zeros((state_size, width + joints, _SLOTS), np.float32)
        self._kicks = np.zeros((1, 2, joints, _SLOTS))  # moments of a jump in one disturbance
        self._kick_sizes = np.zeros((joints, _SLOTS))
        tools = np.array(bets.names) == bets.names[joints - 1]
        self._tools = np.flatnonzero(tools)
        self._kick_odds = np.where(tools, _KICK_OR_TOOL, _KICK_OR_OTHER)[:, None]
        self._groups, self._shapeless = Stakes(bets, list(range(last))), Stakes(bets, [last])
        self._age, self._motion = np.zeros((2, _SLOTS), int)  # rows since each onset
        self._onsets: list[tuple[float, Belief] | None] = [None] * _SLOTS
        self._recent: deque[Belief] = deque(maxlen=_BLUR + 1)
        self._log_evidence = np.full((len(bets.names), _SLOTS), -np.inf)
        self._promise = np.full(_SLOTS, -np.inf)  # which onsets are worth keeping
        self._rows = 0
        self._information = np.zeros(width // WIDTH)
        self.evidence = -np.inf
        self.overconfident = False  # the run began in new poses, of which the baseline seems sure

    @property
    def motion_rows(self) -> int:
        """Since the onset at the start of the run."""
        return int(self._motion[_RUN_START])

    @property
    def run_start(self) -> tuple[float, Belief]:
        """That onset's time, and the belief from just before it."""
        onset = self._onsets[_RUN_START]
        assert onset is not None
        return onset

    def restart(self) -> None:
        """Forget all onsets: the next row is the start of a run."""
        self._rows, self.evidence = 0, -np.inf
        self._recent.clear()

    def observe(self, before: Belief, prediction: Prediction, innovation: Innovation) -> None:
        self._recent.append(before)
        opened = self._open_onset(prediction.step.time)
        self._motion += prediction.step.moving
        self._accumulate(prediction, innovation, opened)
        self._weigh()

    def suspicion(self) -> Suspicion:
        """The nulls decide whether there is an alarm, and the plain fit what it is about."""
        plain = np.concatenate([self._groups.evidence(), self._shapeless.evidence()])
        plain[:, self._age < YOUNGEST] = -np.inf
        plain += self.bets.log_weights[:, None]
        slot = int(plain.max(axis=0).argmax())
        scores, onset = plain[:, slot], self._onsets[slot]
        assert onset is not None
        close = [bet for bet in np.argsort(-scores) if scores[bet] > scores.max() - _SUSPECT_MARGIN]
        names = tuple(dict.fromkeys(self.bets.names[bet] for bet in close))
        return Suspicion(onset[0], names[:_MOST_SUSPECTS], self.evidence, onset[1])

    def detectable(self, threshold: float) -> Array:
        """For each group, the smallest step (kg or N m) that the last seconds would have shown."""
        with np.errstate(divide="ignore"):
            spread = 1.0 / np.sqrt(self._information)
        null = self.bets.null_scale[::WIDTH]
        return np.sqrt(2.0 * (threshold + _OCCAM)) * np.hypot(spread, null)

    def payload_since_start(self) -> tuple[float, float]:
        """Mean and deviation (kg) of a payload change just before the run's first row."""
        moments = self._groups.moments[:, :, len(self.bets.shapeless) - 1, _RUN_START]
        covariance = np.linalg.inv(np.eye(WIDTH) + moments[:, :-1])
        mean = covariance[0] @ moments[:, -1]
        return MASS_SCALE * float(mean), MASS_SCALE * float(np.sqrt(covariance[0, 0]))

    def tool_since_start(self) -> Suspicion:
        """The bets on a tool alone, at that same onset."""
        plain = (self._groups.evidence()[:, _RUN_START] + self.bets.log_weights[:-1])[self._tools]
        harmless = max(self._groups.harmless_evidence(self._misfit_shares())[_RUN_START], 0.0)
        tool, (onset, before) = self.bets.names[self._tools[0]], self.run_start
        return Suspicion(onset, (tool,), log_sum(plain) - float(harmless), before)

    def _misfit_shares(self) -> Array:
        """How much of the misfit's variance the null holds, for each onset."""
        motion = self._motion
        share = np.minimum(motion / _MISFIT_ROWS, 1.0) ** 2 * np.maximum(motion / _CYCLE_ROWS, 1.0)
        share[_RUN_START] = max(share[_RUN_START], _RUN_START_SHARE)
        if self.overconfident:  # the filter is slow to learn this misfit, and any onset feeds on it
            share = WHOLE_MISFIT * np.minimum(share, 1.0)
            share[motion >= motion[_RUN_START] - YOUNGEST] = WHOLE_MISFIT
        return share

    def _weigh(self) -> None:
        """Every bet plays against the best of all nulls, since groups mimic each other."""
        evidence, stakes = self._log_evidence, [self._groups]
        evidence[:-1], evidence[-1] = self._groups.evidence(), -np.inf
        # That bet is the costliest, and any change gives the others some evidence first.
        if evidence.max() > _NEGLIGIBLE or self._rows % YOUNGEST == 0:
            evidence[-1] = self._shapeless.evidence()
            stakes.append(self._shapeless)
        evidence += self.bets.log_weights[:, None]
        evidence[:, self._age < YOUNGEST] = -np.inf
        self._promise = evidence.max(axis=0)
        if self._promise.max() > _NEGLIGIBLE:
            shares = self._misfit_shares()
            harmless = np.max([each.harmless_evidence(shares) for each in stakes], 0)
            kicked, harmless = self._kick_evidence() + self._kick_odds, harmless.clip(0.0)
            # An onset that still looks like a kick is kept: only time can tell.
            self._promise -= harmless
            evidence -= np.maximum(kicked, harmless)
        self.evidence = log_sum(evidence)

    def _kick_evidence(self) -> Array:
        """For each onset, the best kick since then, on which a bet from earlier can feed too."""
        own = mixture_log_evidence(self._kicks, _KICK**2).max(axis=0)
        since = (self._age >= 0) & (self._age <= self._age[:, None])
        return np.where(since, own, -np.inf).max(axis=1)

    def _open_onset(self, time: float) -> int:
        slot = self._slot_to_reuse()
        if self._rows == 0:
            self._onsets = [None] * _SLOTS
            self._age[:] = -(2**40)  # unused slots never count
        if slot == _RUN_START:
            self.overconfident = False
        if slot == 0 and self._age[0] >= _ANCHOR_ROWS[0] - 1:
            self._information = self._groups.moments[0, 0, : len(self._information), 0].copy()
        self._groups.moments[..., slot] = self._shapeless.moments[..., slot] = self._age[slot] = 0
        self._kicks[..., slot] = self._motion[slot] = 0
        self._onsets[slot] = (time, self._recent[0])
        self._rows += 1
        self._age += 1
        return slot

    def _slot_to_reuse(self) -> int:
        if self._rows == 0 or self.motion_rows >= LONGEST_RUN:
            return _RUN_START
        for slot, period in enumerate(_ANCHOR_ROWS):
            if self._rows % period == slot + 1:  # staggered, so that no onset counts twice
                return slot
        best, age = self._promise[_FIRST_FREE:].copy(), self._age[_FIRST_FREE:]
        best[(age >= 0) & (age < YOUNGEST)] = np.inf
        return _FIRST_FREE + int(best.argmin())

    def _accumulate(self, prediction: Prediction, innovation: Innovation, opened: int) -> None:
        """The bets' directions come first, then one kick for each joint, then the innovation."""
        whitener, space = innovation.whitener, prediction.belief.space
        joints, width = len(whitener), self.bets.directions.shape[1]
        absorbed = self._absorbed.reshape(space.size, -1)
        absorbed[space.slow] *= prediction.decay[:, None].astype(np.float32)
        self._absorbed[:, :, opened] = 0.0
        noise = prediction.belief.noise
        kick = np.hypot(noise.white, noise.disturbance) if prediction.step.moving else noise.at_rest
        self._kick_sizes *= np.exp(-ROW_PERIOD / _KICK_TIME)
        self._kick_sizes[:, opened] = kick
        flat = -(whitener @ prediction.observation).astype(np.float32) @ absorbed
        change = whitener @ prediction.step.row.regressor[0] @ self.bets.directions
        shaped = flat.reshape(joints, -1, _SLOTS)
        shaped[:, :width] += change[:, :, None]
        shaped[:, width:] += whitener[:, :, None] * self._kick_sizes
        sgemm(1.0, flat.T, innovation.gain.T.astype(np.float32), 1.0, absorbed.T, overwrite_c=True)
        signatures = np.empty((joints, width + joints + 1, _SLOTS))
        scores = whitener @ prediction.error
        signatures[:, :-1], signatures[:, -1] = shaped, scores[:, None]
        self._groups.add(signatures)
        self._shapeless.add(signatures)
        kicks = signatures[:, width:-1]
        self._kicks[0, 0] += np.einsum("jks,jks->ks", kicks, kicks)
        self._kicks[0, 1] += (scores @ kicks.reshape(joints, -1)).reshape(joints, -1)

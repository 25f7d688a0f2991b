"""The e-detector: for each onset and alternative, the evidence that a change began there."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.detection.absorbed import Absorbed
from simgap_ros.detection.alternatives import Alternatives
from simgap_ros.detection.evidence import log_sum, mixture_log_evidence
from simgap_ros.estimation.belief import Belief
from simgap_ros.estimation.causes import WIDTH
from simgap_ros.estimation.kalman import Innovation
from simgap_ros.signals.rows import ROW_PERIOD
from simgap_ros.twin.twin import Noise

YOUNGEST = 4  # rows that a change must last, since one bad sample spreads over up to three
_KEPT = 3  # older onsets kept for their evidence
_ANCHOR_ROWS = (64, 512)  # periods of the onsets that are kept to catch slow changes
LONGEST_LOOK = 2400  # rows of motion for which a run's start is suspected of a change
_TELLING_ROWS = 20  # that an onset must span to say what is detectable
BLUR = 3.5 * ROW_PERIOD  # s before an onset in which the change may already touch a row
_NEGLIGIBLE = 3.0  # log evidence below which the tolerance, far from any alarm, is not weighed
# Rows of motion since an onset. From the first on, its evidence may come from the misfit of a new
# work area. From the second on, a repeated cycle may be counting that same misfit over and over.
_MISFIT_ROWS, _CYCLE_ROWS = 300, 500
_RUN_START_SHARE = 4.0  # of the misfit's variance at once: no step in torque vouches for that onset
_TRANSIENT = 5.0  # times a joint's noise: the scale of a heavy-tailed disturbance's rare jumps
_TRANSIENT_ROWS = 3.0 / ROW_PERIOD  # over which it fades
# Log odds of a transient. A tool shows on several joints, so it soon fits better than one does;
# a change of one joint must outlast it.
_TRANSIENT_OR_TOOL, _TRANSIENT_OR_OTHER = -12.0, -5.0
_MOST_SUSPECTS = 3  # more would name half the arm
_OCCAM = 8.0  # typical log cost of not knowing a change's size


@dataclass(frozen=True, eq=False)
class Suspicion:
    onset: float
    suspects: tuple[str, ...]
    evidence: float
    before: Belief  # from a few rows before the onset, or up to a block earlier still


@dataclass(eq=False)
class _Onset:
    time: float
    row: int  # rows before it, and those of them with motion
    motion: int
    moving: bool
    before: Belief | None = None


class _Sums(NamedTuple):
    """[Σ sᵀs, Σ sᵀ·scores] as (directions, directions + 1, alternatives, onsets)."""

    groups: Array
    shapeless: Array
    transients: Array


class Presumption(NamedTuple):
    """That the payload is the adopted one, though the filter leaves it free to soak up a new tool.

    The alternatives with a tool may count it as one more row, whose signature is `whitener`·a.
    """

    whitener: Array  # on the payload's states
    scores: Array  # of the tracked payload against the adopted one
    against: float  # the log evidence that it is not, which those must then beat as well


def alarm_threshold(false_alarm_days: float) -> float:
    """An e-detector's mean run length on an unchanged arm is at least its threshold, in rows."""
    return float(np.log(false_alarm_days * 86400.0 / ROW_PERIOD))


class Auditor:
    """Carries the signature that each change would leave in the innovations (Willsky and Jones).

    A step along the directions D from an onset has the signature s = L⁻¹·(D − H·a), where a is what
    the filter has swallowed of it: a ← F·a + Kᵀ·s. Its evidence needs only Σ sᵀs and Σ sᵀ·scores.
    Every row is an onset. Dropping one only lowers the sum of evidence, so keeping the few best
    stays valid.
    """

    def __init__(self, alternatives: Alternatives) -> None:
        self._joints, self._width = len(alternatives.shapeless), len(alternatives.null_scale)
        names = np.array(alternatives.names)
        self._tools = (names == names[self._joints - 1])[:, None]
        self._transient_odds = np.where(self._tools, _TRANSIENT_OR_TOOL, _TRANSIENT_OR_OTHER)
        self._variance = np.ones((WIDTH, 1, 1)) * alternatives.scales[:-1, None] ** 2
        self.weigh_by(alternatives)
        self._absorbed = Absorbed()
        self._directions = alternatives.directions.astype(np.float32)
        self._information: Array = np.zeros(self._width // WIDTH)
        self.recent: deque[Belief] = deque(maxlen=YOUNGEST + 1)  # from before each block
        self._onsets: list[_Onset] = []  # from the oldest
        self._anchors: list[_Onset] = []
        self._sums = _Sums(*[np.zeros(0)] * 3)
        self._plain: Array = np.zeros(0)  # (alternatives, onsets), against no change at all
        self._rows = self._motion = 0
        self.evidence = -np.inf

    def weigh_by(self, alternatives: Alternatives) -> None:
        """The same alternatives, against other nulls. The evidence so far stays."""
        self.alternatives = alternatives
        nulls = np.square([alternatives.null_scale, alternatives.misfit_scale])
        self._nulls = (
            nulls.reshape(2, -1, WIDTH, 1).swapaxes(1, 2),
            nulls[:, alternatives.shapeless, None, None],
        )

    def restart(self) -> None:
        """Forget all onsets: the next row is the start of a run."""
        self._note_information()
        self._onsets, self._anchors, self.evidence = [], [], -np.inf
        self._absorbed = Absorbed()
        self.recent.clear()

    def observe(
        self, before: Belief, innovation: Innovation, presumed: Presumption | None = None
    ) -> None:
        """Add a block to A = Σ sᵀs and b = Σ sᵀz of each onset, and bring `evidence` up to date."""
        self.recent.append(before)
        old, noise = len(self._onsets), innovation.belief.noise
        for reading in innovation.readings:
            moving = reading.step.moving
            self._onsets.append(_Onset(reading.time, self._rows, self._motion, moving))
            self._rows, self._motion = self._rows + 1, self._motion + moving
        self._move_anchors(self._onsets[old])
        signatures = self._signatures(innovation, old)
        sums = self._block_sums(signatures, innovation.scores.astype(np.float32))
        for total, earlier in zip(sums, self._sums if old else (), strict=False):
            total[..., :old] += earlier
        plain = self._plain_evidence(sums)
        evidence, promise = self._against_nulls(plain, sums, noise)
        if presumed is not None:
            more = _Sums(*map(np.add, sums, self._row_of(presumed, signatures, old, innovation)))
            sharper = self._against_nulls(self._plain_evidence(more), more, noise)[0]
            evidence = np.where(
                self._tools, np.maximum(evidence, sharper - presumed.against), evidence
            )
        self.evidence = log_sum(evidence)
        kept = self._keep(promise, old)
        self._absorbed = self._absorbed.after(innovation, signatures, kept)
        self._sums = _Sums(*[each.take(kept, axis=3) for each in sums])
        self._plain = plain.take(kept, axis=1)

    def suspicion(self) -> Suspicion:
        """The nulls decide whether there is an alarm, and the plain fit what it is about."""
        slot = int(self._plain.max(axis=0).argmax())
        scores, onset = self._plain[:, slot], self._onsets[slot]
        assert onset.before is not None
        close = np.argsort(-scores)[: np.count_nonzero(scores > scores.max() - _OCCAM)]
        names = tuple(dict.fromkeys(self.alternatives.names[alternative] for alternative in close))
        return Suspicion(onset.time, names[:_MOST_SUSPECTS], self.evidence, onset.before)

    def detectable(self, threshold: float) -> Array:
        """For each group, the smallest step (kg or N m) that the last seconds would have shown."""
        with np.errstate(divide="ignore"):
            spread = 1.0 / np.sqrt(self._information)
        null = self.alternatives.null_scale[::WIDTH]
        return np.sqrt(2.0 * (threshold + _OCCAM)) * np.hypot(spread, null)[:-1]

    def _move_anchors(self, newest: _Onset) -> None:
        """The run's start, then one for each period."""
        anchors = self._anchors = self._anchors or [newest] * (1 + len(_ANCHOR_ROWS))
        if newest.motion - anchors[0].motion >= LONGEST_LOOK:
            anchors[0] = newest
        if anchors[1] is anchors[0] and newest.row - anchors[1].row >= 2 * YOUNGEST:
            anchors[1] = newest  # a step at a run's start hides in what is unknown then
        if newest.row - anchors[1].row >= _ANCHOR_ROWS[0]:
            self._note_information()
        for index, period in enumerate(_ANCHOR_ROWS, 1):
            anchors[index] = newest if newest.row - anchors[index].row >= period else anchors[index]

    def _note_information(self) -> None:
        if self._anchors and self._rows - self._anchors[1].row >= _TELLING_ROWS:
            self._information = self._sums.groups[
                0, 0, :, self._onsets.index(self._anchors[1])
            ].copy()

    def _signatures(self, innovation: Innovation, old: int) -> Array:
        """s = L⁻¹·(D − H·a) as (onsets, directions, flat rows), of which `old` began earlier.

        The alternatives' directions come first, then a transient of 1 N m for each joint.
        """
        joints, width, count = self._joints, self._width, len(innovation.readings)
        flat = innovation.observation.reshape(count * joints, -1).astype(np.float32)
        bodily = flat[:, innovation.belief.space.coefficients] @ self._directions
        force = innovation.matrix.take(self.alternatives.force, axis=2)
        parts = bodily.reshape(count, joints, -1), force, _transients(count, joints)
        effects = np.concatenate(parts, axis=2, dtype=np.float32).swapaxes(1, 2)
        whitener = innovation.whitener.astype(np.float32)
        signatures = np.empty((old + count, width + joints, len(whitener)), np.float32)
        np.matmul(effects, whitener.T.reshape(count, joints, -1), out=signatures[old:])
        for later in range(len(signatures) - 1, old, -1):  # a step acts on every row from its own
            signatures[later - 1] += signatures[later]
        signatures[:old] = signatures[old]
        since = np.array([onset.row - self._rows + count for onset in self._onsets], np.float32)
        signatures[:, width:] *= np.exp(since / _TRANSIENT_ROWS)[:, None, None]
        if old:
            signatures[:old] -= self._absorbed.seen_by(whitener @ flat)
        return signatures

    def _block_sums(self, signatures: Array, scores: Array) -> _Sums:
        """[sᵀs, sᵀz] of this block, for each alternative's own directions."""
        width, shapeless, moments = self._width, self.alternatives.shapeless, signatures @ scores
        shape, passing = (len(signatures), -1, WIDTH), signatures[:, width:]
        groups = signatures[:, :width].reshape(*shape, len(scores))
        return _Sums(
            _bordered(groups, moments[:, :width].reshape(shape)),
            _bordered(signatures.take(shapeless, axis=1)[:, None], moments[:, None, shapeless]),
            np.array([[np.einsum("sjr,sjr->js", passing, passing), moments[:, width:].T]], float),
        )

    def _row_of(
        self, presumed: Presumption, signatures: Array, old: int, innovation: Innovation
    ) -> _Sums:
        """A step's signature there is what the states have swallowed of it: s = whitener·a."""
        row = np.zeros((len(presumed.whitener), len(innovation.belief.mean)), np.float32)
        row[:, innovation.belief.space.payload] = presumed.whitener
        swallowed = signatures @ (innovation.gain @ row.T).astype(np.float32)
        if old:
            swallowed[:old] += self._absorbed.seen_by(row)
        return self._block_sums(swallowed.astype(float), presumed.scores)

    def _plain_evidence(self, sums: _Sums) -> Array:
        groups = mixture_log_evidence(
            sums.groups.take(self.alternatives.groups, axis=2), self._variance
        )
        # That alternative is the costliest, and any change gives the others some evidence first.
        worthwhile = groups.max() > _NEGLIGIBLE or self._rows % YOUNGEST == 0
        shapeless = mixture_log_evidence(sums.shapeless) if worthwhile else groups[:1] - np.inf
        evidence = np.concatenate([groups, shapeless]) + self.alternatives.log_weights[:, None]
        evidence[:, 1 - YOUNGEST :] = -np.inf
        return evidence

    def _against_nulls(self, plain: Array, sums: _Sums, noise: Noise) -> tuple[Array, Array]:
        """Every alternative is tested against the best of all nulls, since groups mimic each other.

        Also returns each onset's promise. One that still looks like a transient has some.
        """
        promise = plain.max(axis=0)
        if promise.max() <= _NEGLIGIBLE:
            return plain, promise
        harmless = self._harmless_evidence(sums).clip(0.0)
        sizes = np.array([noise.at_rest, np.hypot(noise.white, noise.disturbance)]).T
        sizes = sizes.take([onset.moving for onset in self._onsets], axis=1)
        own = mixture_log_evidence(sums.transients, (_TRANSIENT * sizes) ** 2).max(axis=0)
        passing = np.maximum.accumulate(own[::-1])[::-1]  # an earlier onset can fit one too
        return plain - np.maximum(passing + self._transient_odds, harmless), promise - harmless

    def _harmless_evidence(self, sums: _Sums) -> Array:
        """For each onset, the best evidence for a change too small to matter, or for the misfit."""
        motion = self._motion - np.array([onset.motion for onset in self._onsets])
        share = np.minimum(motion / _MISFIT_ROWS, 1.0) ** 2 * np.maximum(motion / _CYCLE_ROWS, 1.0)
        start = self._onsets.index(self._anchors[0])
        share[start] = max(share[start], _RUN_START_SHARE)
        pairs = zip(sums, self._nulls, strict=False)
        best = [
            mixture_log_evidence(part, small + misfit * share) for part, (small, misfit) in pairs
        ]
        return np.concatenate(best).max(axis=0)

    def _keep(self, promise: Array, old: int) -> list[int]:
        """The places of the anchors, the youngest and the best. All other onsets are dropped."""
        onsets = self._onsets
        fixed = {*map(onsets.index, self._anchors), *range(len(onsets))[1 - YOUNGEST :]}
        others = [index for index in (-promise).argsort().tolist() if index not in fixed]
        kept = sorted([*fixed, *others[: max(_KEPT, old - len(fixed))]])
        self._onsets = [onsets[index] for index in kept]
        for onset in self._onsets:
            onset.before = onset.before or self._belief_before(onset.time)
        return kept

    def _belief_before(self, time: float) -> Belief:
        clear = time - BLUR
        untouched = (
            each for each in reversed(self.recent) if not each.last or each.last.time < clear
        )
        return next(untouched, self.recent[0])


def _bordered(signatures: Array, moments: Array) -> Array:
    """[sᵀs, sᵀz] as in `_Sums`, from (onsets, alternatives, directions, rows) and their sᵀz."""
    onsets, alternatives, width = moments.shape
    sums = np.empty((width, width + 1, alternatives, onsets))
    sums[:, :-1], sums[:, -1] = (signatures @ signatures.swapaxes(2, 3)).T, moments.T
    return sums


@lru_cache
def _transients(count: int, joints: int) -> Array:
    """(rows, joints, joints) N m, as each joint's fades from a block's first row on."""
    return np.exp(-np.arange(count) / _TRANSIENT_ROWS)[:, None, None] * np.eye(joints)

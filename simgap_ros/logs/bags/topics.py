"""Choose the topic of a bag that holds the arm's measured state, or pair two that do."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from os.path import commonprefix

import numpy as np

from simgap_ros.arrays import Array, Indices
from simgap_ros.errors import LogError, SignalError
from simgap_ros.logs.bags.messages import CONTROLLER_STATE, JOINT_STATE
from simgap_ros.logs.bags.storage import Topic
from simgap_ros.logs.driver_settings import LOOK_ALIKES
from simgap_ros.model.arm import Arm
from simgap_ros.signals.joints import match_joints
from simgap_ros.signals.raw import NANOSECONDS, RawSamples

_NOT_MEASURED = (*LOOK_ALIKES, "command", "desired", "target", "external", "simgap/")
_LONGEST_STEP = 50_000_000  # ns across which an effort is interpolated
_LONGEST_TARGET_STEP = 250_000_000  # ns
_SENT = ("command", "cmd", "target", "action")  # each message stands until the next
_TARGETS = (*_SENT, "desired", "reference")
_SAME_CLOCK = 100_000_000  # ns by which two topics' stamps may differ at the same time of receipt
_SAME_RATE = 0.8  # a topic with this share of the fastest one's messages is as good
_SAME_ARM = 0.2  # rad; two topics of one arm differ by less, even with a slow one's staleness


@dataclass(frozen=True, eq=False)
class Candidate:
    """A topic, with its first messages."""

    topic: Topic
    preview: list[RawSamples]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for batch in self.preview for name in batch.names))

    @property
    def rate(self) -> float:
        batch = max(self.preview, key=len)
        steps = np.diff(np.sort(batch.stamp)).astype(float)
        return NANOSECONDS / float(np.median(steps[steps > 0])) if (steps > 0).any() else 0.0

    def has(self, field: str) -> bool:
        return any(np.nan_to_num(getattr(batch, field)).any() for batch in self.preview)

    def merits(self, arm: Arm | None, joints: Sequence[str] | None) -> dict[str, int]:
        """In order of weight, each under the words for a topic that has less of it."""
        try:
            match = arm and match_joints(arm.joint_names, self.names, joints)
            quality = match.quality if match else 0
        except SignalError:  # It holds two such arms, which is reported when it is read.
            quality = 1
        return {
            "lacks the arm's joints": quality > 0,
            "is no measurement": not any(word in self.topic.name for word in _NOT_MEASURED),
            "has no effort": any(_has_effort(batch) for batch in self.preview),
            "has no positions": self.has("position") or not self.has("effort"),
            "has joint names less like the model's": quality,
        }


@dataclass(frozen=True)
class Targets:
    topic: Topic
    names: dict[str, str]  # the topic's, for each of the arm's joints among the measured ones
    held: bool  # else they are samples of a smooth motion
    by_receipt: bool  # its stamps are not of the measurements' clock


def choose_topic(
    candidates: Sequence[Candidate], arm: Arm | None, joints: Sequence[str] | None
) -> tuple[Candidate, str]:
    """The best topic, and why."""
    merits = {candidate: candidate.merits(arm, joints) for candidate in candidates}
    left, reasons = list(candidates), []
    for flaw in merits[left[0]]:
        best = max(merits[candidate][flaw] for candidate in left)
        reasons += [f"{each.topic.name} {flaw}" for each in left if merits[each][flaw] < best]
        left = [each for each in left if merits[each][flaw] == best]
    most = max(candidate.topic.count for candidate in left)
    # Among equals, a driver's full state also tells when the arm is guided or stopped.
    chosen = max(
        (each for each in left if each.topic.count >= _SAME_RATE * most),
        key=lambda each: (each.topic.type != JOINT_STATE, each.topic.count),
    )
    for other in left:
        if other is chosen:
            continue
        if arm is not None and _different_arms(chosen, other, arm, joints):
            raise LogError(
                f"{chosen.topic.name} and {other.topic.name} both fit this arm, but move "
                "differently.",
                "Choose one with --topic.",
            )
        fewer = other.topic.count < _SAME_RATE * most
        reasons.append(f"{other.topic.name} {'has fewer messages' if fewer else 'adds nothing'}")
    return chosen, "; ".join(reasons) or "it is the only one with joint states"


def split_topics(
    chosen: Candidate, candidates: Sequence[Candidate]
) -> tuple[Candidate, Candidate] | None:
    """The topics of the positions and of the efforts, if the chosen one has only one of them."""
    alike = [each for each in candidates if set(chosen.names) == set(each.names)]
    positions = [each for each in alike if each.has("position") and not each.has("effort")]
    efforts = [each for each in alike if each.has("effort") and not each.has("position")]
    if len(positions) == len(efforts) == 1 and chosen in (*positions, *efforts):
        return positions[0], efforts[0]
    return None


def _has_effort(batch: RawSamples) -> bool:
    """A driver that has not connected yet sends NaN for everything, and may still have effort."""
    return bool(np.nan_to_num(batch.effort).any() or np.isnan(batch.position).all())


def _different_arms(
    first: Candidate, second: Candidate, arm: Arm, joints: Sequence[str] | None
) -> bool:
    tracks = []
    for candidate in (first, second):
        batch = max(candidate.preview, key=len)
        match = match_joints(arm.joint_names, batch.names, joints)
        if match is None or batch.received is None:
            return False
        columns = [batch.names.index(name) for name in match.names]
        tracks.append((batch.received, batch.position[:, columns]))
    (times, positions), (other_times, other_positions) = tracks
    shared = (times >= other_times[0]) & (times <= other_times[-1])
    nearest = np.minimum(np.searchsorted(other_times, times[shared]), len(other_times) - 1)
    apart = np.nan_to_num(np.abs(positions[shared] - other_positions[nearest])).max(axis=1)
    return bool(len(apart) and np.median(apart) > _SAME_ARM)


def choose_targets(
    measured: Candidate, candidates: Sequence[Candidate], arm: Arm, joints: Sequence[str] | None
) -> Targets | None:
    """The topic of this arm's position targets: a controller's own state before what it is sent."""
    own, found = match_joints(arm.joint_names, measured.names, joints), []
    for each in candidates:
        name, state = each.topic.name, each.topic.type == CONTROLLER_STATE
        rank = next((rank for rank, word in enumerate(_TARGETS, 1) if word in name), None)
        if own is None or each is measured or not each.has("position") or not (state or rank):
            continue
        with suppress(SignalError):
            same = set(own.names) <= set(each.names)
            if match := own if same else match_joints(arm.joint_names, each.names):
                nearness = len(commonprefix([name, measured.topic.name]).rpartition("/")[0])
                names = dict(zip(own.names, match.names, strict=True))
                found.append(((not same, not state, -nearness, rank or 0), each, names))
    if not found:
        return None
    _, chosen, names = min(found, key=lambda each: each[0])
    sent = chosen.topic.type != CONTROLLER_STATE and any(w in chosen.topic.name for w in _SENT)
    apart = abs(_clock_offset(chosen) - _clock_offset(measured))
    return Targets(chosen.topic, names, sent, apart > _SAME_CLOCK or not chosen.rate)


def _clock_offset(candidate: Candidate) -> float:
    batch = candidate.preview[0]
    return 0.0 if batch.received is None else float(np.median(batch.received - batch.stamp))


def with_targets(
    measured: Iterator[RawSamples], sent: Iterator[RawSamples], targets: Targets
) -> Iterator[RawSamples]:
    """Each sample with the target at its time, or NaN before the first."""
    stream = _Stream(sent, tuple(targets.names.values()), targets.by_receipt)
    for batch in measured:
        values = stream.at(batch, _LONGEST_TARGET_STEP, targets.held)
        position, torque = (
            _ordered(part, tuple(targets.names), batch.names) for part in np.hsplit(values, 2)
        )
        commanded = targets.topic.name.endswith("desired_joint_states")
        torque_command = torque if commanded else batch.commanded_torque
        yield replace(batch, commanded_position=position, commanded_torque=torque_command)


def pair(positions: Iterator[RawSamples], efforts: Iterator[RawSamples]) -> Iterator[RawSamples]:
    """Each position with the effort at its stamp, or NaN where none was recorded near it."""
    stream = None
    for batch in positions:
        stream = stream or _Stream(efforts, batch.names)
        effort = np.hsplit(stream.at(batch, _LONGEST_STEP), 2)[1]
        yield replace(batch, effort=_ordered(effort, stream.names, batch.names))


class _Stream:
    """A second topic, read just as far as the first one has come."""

    def __init__(
        self, batches: Iterator[RawSamples], names: tuple[str, ...], by_receipt: bool = False
    ) -> None:
        self._batches, self.names, self._by_receipt = batches, names, by_receipt
        self._times: Indices = np.zeros(0, np.int64)
        self._values: Array = np.zeros((0, 2 * len(names)))

    def at(self, batch: RawSamples, longest_step: int, held: bool = False) -> Array:
        """Its positions and then its efforts, at the batch's times."""
        at = self._time(batch)
        while not (len(self._times) and self._times[-1] >= at.max()):
            if (more := next(self._batches, None)) is None:
                break
            if set(more.names) & set(self.names):
                parts = [_ordered(x, more.names, self.names) for x in (more.position, more.effort)]
                times = np.concatenate([self._times, self._time(more)])
                keep = np.diff(np.maximum.accumulate(times), prepend=-1) > 0
                times, values = times[keep], np.vstack([self._values, np.hstack(parts)])[keep]
                first = max(int(np.searchsorted(times, at.min() - longest_step)) - 1, 0)
                self._times, self._values = times[first:], values[first:]
        if held:
            before = np.vstack([np.full((1, 2 * len(self.names)), np.nan), self._values])
            return before[np.searchsorted(self._times, at, "right")]
        return _interpolated(at, self._times, self._values, longest_step)

    def _time(self, batch: RawSamples) -> Indices:
        return batch.received if self._by_receipt and batch.received is not None else batch.stamp


def _ordered(values: Array, names: tuple[str, ...], wanted: tuple[str, ...]) -> Array:
    padded = np.hstack([values, np.full((len(values), 1), np.nan)])
    return padded[:, [names.index(name) if name in names else -1 for name in wanted]]


def _interpolated(at: Indices, stamps: Indices, values: Array, longest_step: int) -> Array:
    if len(stamps) < 2:
        return np.full((len(at), values.shape[1]), np.nan)
    after = np.clip(np.searchsorted(stamps, at), 1, len(stamps) - 1)
    step = stamps[after] - stamps[after - 1]
    share = (at - stamps[after - 1]) / step
    known = (share >= 0.0) & (share <= 1.0) & (step <= longest_step)
    share = np.where(known, share, np.nan)[:, None]
    return (1.0 - share) * values[after - 1] + share * values[after]

"""The one cleaner of raw joint states, for live streams and logs alike.

Joints are picked by name, stamps become rising time, angles are unwrapped, missing, mixed, stale
and repeated values go, jitter is taken out, and jumps are marked. Each stage decides from what came
before, and looks ahead only at a sample that is in doubt.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import compress

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.errors import SignalError
from simgap_ros.model.arm import Arm
from simgap_ros.signals.clock import Clock
from simgap_ros.signals.joints import JointPicker
from simgap_ros.signals.jumps import JumpFinder
from simgap_ros.signals.liveness import Liveness
from simgap_ros.signals.metronome import Metronome
from simgap_ros.signals.raw import RawSamples, unnamed
from simgap_ros.signals.repeats import RepeatFilter
from simgap_ros.signals.samples import Samples
from simgap_ros.signals.series import LONGEST_STEP, Series, join_series
from simgap_ros.signals.sources import MixtureFilter
from simgap_ros.signals.unwrapping import Unwrapper

_LARGEST_VALUE = 1e9  # rad or N m; beyond it a value is damage, or stands for "none"
_NOTABLE_SHARE = 0.02  # of the samples, below which a mended habit is not worth a warning
_NOTABLE_JITTER = 1e-4  # s
_STANDING = 5.0  # s after a second source or a stale signal was last seen for which it is warned of
_RUINED = 0.25  # share of a log that is stale, or mixed up to its end, at which the log is refused
_ONE_SOURCE = (
    "Stop the other publisher or remap its topic; `ros2 topic info -v` lists them. "
    "In a log, choose a clean part with --start and --end."
)

_NO_POSITION = SignalError(
    "The joint positions are NaN or missing.",
    "Drivers send that until the robot connects: start the robot's side of the connection.",
)
_NO_EFFORT = SignalError(
    "The effort is NaN or missing.",
    "Use a topic with measured joint torques, and have the driver export its effort interface.",
)
_ZERO_EFFORT = SignalError(
    "The effort is all zero.",
    "Mock hardware and older Gazebo plugins measure none: use the real driver's own topic.",
)
_NO_TIME = SignalError(
    "The stamps do not advance.", "Have the driver stamp its messages, or time a log with --rate."
)
_FROZEN = SignalError(
    "The stream is frozen: the stamps are fresh, but the values no longer change.",
    "Restart the driver, and use its own topic rather than one that is sent again on a timer.",
)


class Intake:
    """Raw batches in, clean samples out; how they are batched changes nothing."""

    def __init__(
        self, arm: Arm, joints: Sequence[str] | None = None, numbered: bool = False
    ) -> None:
        """`joints` are the data's names from the base up, or their prefix; else they are found.

        If `numbered`, each clean sample tells its `place` among those that came in.
        """
        self._joints, self._numbered = arm.joints, numbered
        self._picker = JointPicker(arm.joint_names, joints)
        self._clock, self._repeats = Clock(self._usable), RepeatFilter(arm.joints)
        self._mixture, self._liveness = MixtureFilter(arm.joints), Liveness(arm.joints)
        self._unwrapper = Unwrapper(arm.joints)
        self._metronome, self._jumps = Metronome(), JumpFinder()
        self._extras: tuple[bool, ...] = ()  # which optional fields the stream has
        self._in_order = list(range(arm.joints))
        self._position: Array | None = None  # of the latest sample that was kept
        self._undecided: Series | None = None
        self._missing = 0
        self._lack: SignalError | None = None
        self._timed = self._kept = self._gaps = 0
        self._silence = 0.0
        self.samples = 0  # of this arm, that came in
        self.duration = 0.0  # s from the first of them to the latest

    def push(self, raw: RawSamples) -> Samples:
        """Raises `SignalError` if the joints are unknown or ambiguous; more may be pushed then."""
        columns = self._picker.columns(raw.names)
        if columns is None or not len(raw):
            return self._unpack(Series(np.zeros(0), np.zeros((0, self._width))), [])
        self.samples += len(raw)
        return self._clean(self._clock.push(raw.stamp, raw.received, self._pack(raw, columns)))

    def flush(self) -> Samples:
        """The last samples of a stream that has ended. Raises if it had none that were usable."""
        self._picker.require_match()
        samples = self._clean(self._clock.flush(self._width), final=True)
        ruined = self._mixed and self._mixture.skipped > _RUINED * self.samples
        if self._problem is not None and (self._kept <= 1 or ruined):
            raise SignalError(self._problem.cause, self._problem.remedy)
        if (stale := self._liveness.latest) and self._liveness.skipped > _RUINED * self.samples:
            raise stale
        return samples

    @property
    def names(self) -> tuple[str, ...]:
        """The data's names for the arm's joints, once they are found."""
        return self._picker.names

    @property
    def origin(self) -> int | None:
        """The stamp of time zero, in ns."""
        return self._clock.origin

    @property
    def dropped(self) -> int:
        """Samples that were unusable. Values that were merely sent twice are no loss."""
        skipped = self._missing + self._mixture.skipped + self._repeats.frozen
        return skipped + self._liveness.skipped + self._clock.counts["lost"]

    @property
    def rate(self) -> float:
        """Measurements per second so far; gaps, and values that were sent again, are left out."""
        running, fresh = self.duration - self._silence, self._timed - self._repeats.repeated
        return self._liveness.slow_rate or (
            (fresh - 1 - self._gaps) / running if running > 1e-9 else 0.0
        )

    @property
    def fault(self) -> str | None:
        """Why the latest sample was unusable, with the remedy."""
        return None if self._problem is None else str(self._problem)

    @property
    def warnings(self) -> tuple[str, ...]:
        """What somebody must see to, each with its remedy."""
        return tuple(text for seen, text in self._troubles if self.duration - seen < _STANDING)

    @property
    def notes(self) -> tuple[str, ...]:
        """What has been mended so far. Each kind keeps its first words as its figures change."""
        counts, repeats, notable = self._clock.counts, self._repeats, _NOTABLE_SHARE * self.samples
        share, jitter = repeats.repeated / max(self.samples, 1), self._metronome.jitter
        wrapped = self._unwrapper.wrapped
        found = {
            f"Samples without positions or torques are skipped: {self._missing}.": self._missing,
            "Stamps are zero or stand still, so the times of receipt are used, which are only "
            "right at the original speed. Have the driver stamp its messages.": counts[
                "by receipt"
            ],
            "Samples that share a stamp or lack one are spread evenly up to the next: "
            f"{counts['shared']}.": counts["shared"],
            "Samples whose stamps are out of order are skipped: "
            f"{counts['late'] + counts['wild']}.": counts["late"] + counts["wild"],
            "Jumps of the clock, as when a bag loops, are taken as gaps: "
            f"{counts['restart']}.": counts["restart"],
            f"Nothing is filtered across gaps: {self._gaps + self._jumps.holes}.": (
                self._gaps + self._jumps.holes
            ),
            f"Repeated values are used once: {share:.0%} of the samples.": (
                repeats.repeated > notable
            ),
            f"Frozen values with fresh stamps are skipped: {repeats.frozen} samples. "
            f"{_FROZEN.remedy}": repeats.frozen,
            f"Jittering stamps are put back on an even beat: {1e3 * jitter:.2g} ms RMS.": (
                self._metronome.moved > notable and jitter > _NOTABLE_JITTER
            ),
            "Jumps in position, as from a tick that was lost unnoticed, are cut out: "
            f"{self._jumps.jumps}.": self._jumps.jumps,
            "Angles that wrap round are unwrapped: "
            f"{', '.join(compress(self.names, wrapped))}.": wrapped.any(),
        }
        found |= {text: self.duration - seen >= _STANDING for seen, text in self._troubles}
        if self.names[:1] == unnamed(1):
            found["The joint states have no names, so their values are taken in order."] = True
        return tuple(text for text, applies in found.items() if applies)

    @property
    def _troubles(self) -> list[tuple[float, str]]:
        """Each sign of a second publisher or a stale signal, and when it last showed."""
        clock, found = self._clock, []
        if math.isfinite(clock.rival_seen):
            side = "ahead" if clock.rival_offset > 0.0 else "behind"
            cause = (
                "Two sources seem to publish these joints on one topic, with different clocks. "
                "One is followed, which may be the wrong one; samples that are "
                f"{abs(clock.rival_offset):.3g} s {side} are skipped."
            )
            found.append((clock.rival_seen, f"{cause} {_ONE_SOURCE}"))
        if self._mixture.first is not None:
            found.append((self._mixture.latest, str(self._mixing)))
        if (stale := self._liveness.latest) is not None:
            text = f"{stale.cause} Those samples are skipped. {stale.remedy}"
            found.append((self._liveness.seen, text))
        return found

    @property
    def _mixing(self) -> SignalError:
        outcome = "Those samples are skipped."
        if not self._mixture.skipped:
            outcome = "The difference is small enough to be hum, and the mean of both is used."
        return SignalError(
            "Two sources seem to publish these joints on one topic, such as the arm and a "
            f"simulator: the torques switch between two levels, from {self._mixture.first:.1f} s "
            f"on. {outcome}",
            _ONE_SOURCE,
        )

    @property
    def _mixed(self) -> bool:
        return self.duration < self._mixture.skipping_until

    @property
    def _problem(self) -> SignalError | None:
        if self._clock.stalled:
            return _NO_TIME
        if self._mixed:
            return self._mixing
        frozen = self._repeats.frozen_since is not None
        stale = self._liveness.problem or (_FROZEN if frozen else None)
        return self._picker.problem or self._lack or stale

    @property
    def _width(self) -> int:
        return self._joints * (2 + sum(self._extras[:2])) + sum(self._extras[2:]) + self._numbered

    def _pack(self, raw: RawSamples, columns: list[int]) -> Array:
        optional = (raw.commanded_position, raw.commanded_torque, raw.paused)
        self._extras = self._extras or tuple(field is not None for field in optional)
        chosen = slice(self._joints) if columns == self._in_order else columns
        parts = [raw.position[:, chosen], raw.effort[:, chosen]]
        for wanted, field in zip(self._extras[:2], optional[:2], strict=True):
            if wanted:
                parts.append(np.nan * parts[0] if field is None else field[:, chosen])
        if self._extras[2]:
            paused = np.zeros(len(raw)) if raw.paused is None else raw.paused.astype(float)
            parts.append(paused[:, None])
        if self._numbered:
            parts.append(np.arange(self.samples - len(raw), self.samples, dtype=float)[:, None])
        return np.concatenate(parts, axis=1, dtype=float)

    def _unpack(self, series: Series, jumps: list[bool]) -> Samples:
        (time, values), joints = series, self._joints
        position, torque = values[:, :joints], values[:, joints : 2 * joints]
        jump = np.array(jumps) if True in jumps else None
        place = values[:, -1].astype(np.int64) if self._numbered else None
        if True not in self._extras:
            return Samples(time, position, torque, jump=jump, place=place)
        blocks = (values[:, at : at + joints] for at in range(2 * joints, self._width, joints))
        commands = [next(blocks) if present else None for present in self._extras[:2]]
        paused = values[:, -1 - self._numbered] > 0.0 if self._extras[2] else None
        return Samples(time, position, torque, paused, commands[0], commands[1], jump, place)

    def _clean(self, series: Series, final: bool = False) -> Samples:
        times: list[float] = []
        chords: list[float] = []
        if len(series.time):
            self._count_time(series.time)
            series = self._with_values(series)
        if len(series.time):
            targets = slice(2 * self._joints, 3 * self._joints) if self._extras[0] else None
            series = self._unwrapper.push(series, targets)
        for stage in (self._mixture, self._liveness):
            if len(series.time) and (keep := stage.keep(series)) is not None:
                series = series.part(keep)
        if len(series.time):
            chords = self._chords(series.values[:, : self._joints])
            if (keep := self._repeats.keep(series, chords)) is not None:
                series, chords = series.part(keep), list(compress(chords, keep))
            self._kept += len(chords)
            stamps = series.time.tolist()
            if (times := self._metronome.push(stamps, chords)) != stamps:
                series = Series(np.array(times), series.values)
        jumps = self._jumps.push(times, chords, final)
        if self._undecided is not None:
            series, self._undecided = join_series([self._undecided, series]), None
        if len(jumps) < len(series.time):
            self._undecided = series.part(slice(len(jumps), None))
            series = series.part(slice(len(jumps)))
        return self._unpack(series, jumps)

    def _chords(self, position: Array) -> list[float]:
        """‖qᵢ − qᵢ₋₁‖ in rad: how far the arm moved in joint space up to each sample."""
        before = position[:1] if self._position is None else self._position
        steps, self._position = position - np.concatenate([before, position[:-1]]), position[-1:]
        chords: list[float] = np.sqrt(np.add.reduce(steps * steps, 1)).tolist()
        return chords

    def _count_time(self, time: Array) -> None:
        if time[-1] - self.duration > LONGEST_STEP:
            steps = np.diff(time, prepend=self.duration)
            self._gaps += int((steps > LONGEST_STEP).sum())
            self._silence += float(steps[steps > LONGEST_STEP].sum())
        self._timed += len(time)
        self.duration = float(time[-1])

    def _usable(self, values: Array) -> bool:
        measured = values[: 2 * self._joints].tolist()
        return math.hypot(*measured) < _LARGEST_VALUE and any(measured[self._joints :])

    def _with_values(self, series: Series) -> Series:
        joints = self._joints
        sizes = np.abs(series.values[:, : 2 * joints])
        if sizes.max() < _LARGEST_VALUE and np.count_nonzero(sizes[:, -1]) == len(sizes):
            self._lack = None
            return series
        present = sizes < _LARGEST_VALUE
        measured = np.asarray(series.values[:, joints : 2 * joints].any(axis=1))
        usable = measured & present.all(axis=1)
        if usable[-1]:
            self._lack = None
        elif not present[-1, :joints].all():
            self._lack = _NO_POSITION
        elif present[-1, joints:].any() and measured[-1]:
            name = self.names[int(present[-1, joints:].argmin())]
            self._lack = SignalError(f"The effort of {name} is NaN or missing.", _NO_EFFORT.remedy)
        else:
            self._lack = _NO_EFFORT if measured[-1] else _ZERO_EFFORT
        self._missing += int((~usable).sum())
        return series.part(usable)

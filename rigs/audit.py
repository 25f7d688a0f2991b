"""Everything that the monitor says of a story, against what was true."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from scipy.ndimage import find_objects, label, maximum_filter1d, uniform_filter1d

from rigs.lab import STEP, LabRun
from rigs.lab_plant import GRAVITY
from rigs.stories import Story
from rigs.watching import Run, commissioned, watch
from simgap_ros.arrays import Array, Mask
from simgap_ros.model.load import load_arm
from simgap_ros.settings import Settings

_BATCH = 2500  # samples
_STEP_OF_MASS = 0.05  # kg within one sample: a grasp, a release or another tool
_AROUND_A_GRASP = 1.5  # s, in which the bench and the fingers share the weight
_AFTER_A_NEW_TOOL = 30.0  # s, since a force can mimic one
_ALARM_WITHIN = 40.0  # s of a lasting change
_VAGUE = 0.15  # kg of standard deviation
_WORTH_A_LINE = 10  # wrong rows

_load_arm = cache(load_arm)


@dataclass
class Verdict:
    """What was judged and what was wrong, by kind and by act, and a line for each fault."""

    judged: Counter[str] = field(default_factory=Counter)
    wrong: Counter[str] = field(default_factory=Counter)
    by_act: Counter[tuple[str, str]] = field(default_factory=Counter)
    faults: list[str] = field(default_factory=list)

    def add(self, other: Verdict) -> None:
        self.judged.update(other.judged)
        self.wrong.update(other.wrong)
        self.by_act.update(other.by_act)
        self.faults += other.faults

    def share(self, kind: str) -> float:
        return self.wrong[kind] / max(self.judged[kind], 1)


def monitored(story: Story, settings: Settings) -> Run:
    arm = _load_arm(str(story.description), "link")
    memory = commissioned(arm, story.commissioning.samples(), story.mounted)
    samples = story.work.samples()
    batches = (samples[start : start + _BATCH] for start in range(0, len(samples), _BATCH))
    return watch(memory, batches, settings, rivals=False, traced=True)


def audit(story: Story, expect: str = "parts,contact") -> Verdict:
    settings = Settings(expect=expect)
    return judge(story.work, monitored(story, settings), settings)


def judge(truth: LabRun, said: Run, settings: Settings) -> Verdict:
    court = _Court(truth, said, settings)
    court.rows()
    court.parts()
    court.contacts()
    court.alarms()
    court.adoptions()
    return court.verdict


class _Court:
    def __init__(self, truth: LabRun, said: Run, settings: Settings) -> None:
        self.truth, self.said, self.settings = truth, said, settings
        self.verdict = Verdict(Counter(stories=1))
        self.force = uniform_filter1d(truth.force, round(0.1 / STEP), axis=0)
        self.strength = np.linalg.norm(self.force, axis=1)
        self.new_tool = _steps(truth.tool)
        # From when a part has been held for so long that it may count as a tool.
        self.overdue = np.zeros(len(truth.time), bool)
        routine_for = settings.longest_hold - 1 if "parts" in settings.routine else 0.0
        for held in _stretches(truth.part > 0):
            self.overdue[held.start + round(routine_for / STEP) : held.stop] = True

    def rows(self) -> None:
        """A force is right within 1.5 N and a tenth; a load within 3 deviations and 30 g."""
        truth, trace = self.truth, self.said.trace
        times = np.array([point.time for point in trace])
        at, load = self._index(times), truth.part + truth.tool
        unsettled = _near(_steps(truth.part), _AROUND_A_GRASP, _AROUND_A_GRASP)
        settled = ~(unsettled | _near(self.new_tool, 1.0, _AFTER_A_NEW_TOOL))[at]
        true, strength = self.force[at], self.strength[at]
        steady = settled & (_range(self.force, 0.25).max(axis=1)[at] < 1 + 0.2 * strength)
        untouched = (strength < 0.1) & (_range(load, _AROUND_A_GRASP)[at] == 0)
        force = np.array([point.wrench[:3] for point in trace])
        wrong_force = ~(np.linalg.norm(force - true, axis=1) < 1.5 + 0.1 * strength)
        wrong_force |= np.array([bool(point.unreliable) for point in trace])
        mass, sd = np.array([(point.payload_mass, point.payload_mass_sd) for point in trace]).T
        wrong_mass = ~(np.abs(mass - load[at]) < 3 * sd + 0.03)
        for kind, among, wrong in (
            ("contact rows", steady & (strength > 3), wrong_force),
            ("free rows", steady & untouched, wrong_force),
            ("load rows", settled, wrong_mass),
            ("vague rows", settled, sd > _VAGUE),
        ):
            self.verdict.judged[kind] += int(among.sum())
            rows = np.flatnonzero(among & wrong)
            acts = np.array([self._act(time) for time in times[rows]])
            for act, count in Counter(acts.tolist()).items():
                k = rows[acts == act][count // 2]
                text = (
                    f"{count}, as {force[k].round(1)} N{trace[k].unreliable and ' unreliable'} "
                    f"for {true[k].round(1)}, {mass[k]:.2f} kg sd {sd[k]:.2f} for {load[at[k]]:.2f}"
                )
                self._fault(kind, times[k], text if count > _WORTH_A_LINE else "", count)

    def parts(self) -> None:
        """Each gives one carry, right to 40 g or 4 %. A stack may give one for each layer."""
        unclaimed = self.said.of_kind("carry")
        for held in _stretches(self.truth.part > 0):
            masses, (start, end) = self.truth.part[held], self.truth.time[held][[0, -1]]
            told = [e for e in unclaimed if start < (e.onset + e.part.end) / 2 < end]
            unclaimed = [event for event in unclaimed if event not in told]
            layers = np.diff(masses, prepend=0)[_steps(masses) | (np.arange(len(masses)) == 0)]
            right = np.r_[masses, np.abs(layers)]
            slack = 0.04 * max(1.0, masses.max())
            weighed = [round(event.part.mass, 2) for event in told]
            close = all(np.abs(right - event.part.mass).min() <= slack for event in told)
            self.verdict.judged["parts"] += 1
            if not (close and 1 <= len(told) <= len(layers)):
                self._fault("parts", start, f"{weighed} kg for {masses[0]:.2f} to {masses[-1]:.2f}")
        for event in unclaimed:
            self._fault("stray carries", event.onset, event.message)

    def contacts(self) -> None:
        """One that is 5 N beyond a part's weight is told, and none is told without a force."""
        time, told = self.truth.time, self.said.of_kind("contact")
        spans = [((e.time if e.onset is None else e.onset) - 1, e.time) for e in told]
        weight = GRAVITY * maximum_filter1d(self.truth.part, round(2 / STEP))
        for touch in _stretches(_near(self.strength > weight + 5, 0.0, 0.5)):
            self.verdict.judged["contacts"] += 1
            start, end = time[touch][[0, -1]]
            if not any(first < end and start < last for first, last in spans):
                self._fault("contacts", start, f"{self.strength[touch].max():.0f} N was not told")
        for event, (first, last) in zip(told, spans, strict=True):
            if self.strength[self._index(first) : self._index(last) + 1].max() < 1:
                self._fault("stray contacts", event.time, event.message)

    def alarms(self) -> None:
        changing = np.diff(self.truth.tool, prepend=self.truth.tool[0]) != 0
        due = _near(changing, 0.0, _ALARM_WITHIN) | _near(self.overdue, 0.0, 10.0)
        if "contact" not in self.settings.routine:
            due |= _near(self.strength > 0.5, 0.1, 10.0)
        for event in self.said.of_kind("alarm"):
            if not due[self._index(event.time)]:
                self._fault("false alarms", event.time, event.message)

    def adoptions(self) -> None:
        """Each changes the last link alone, and has the truth within 20 g of its interval."""
        truth, adopted = self.truth, 0.0
        for event in self.said.of_kind("calibration"):
            now, twin = self._index(event.time), event.calibration
            adopted, (low, high) = twin.payload.apparent_mass, twin.payload.apparent_mass_interval
            true = truth.tool[now] + self.overdue[now] * truth.part[now]
            self.verdict.judged["adoptions"] += 1
            others = set(twin.support) - {twin.twin.arm.layout.last_link}
            if others or not low - 0.02 <= true <= high + 0.02:
                text = f"{twin.support} at {low:.2f} to {high:.2f} kg, for {true:.2f}"
                self._fault("adoptions", event.time, text)
        for changed in truth.time[self.new_tool][-1:]:
            self.verdict.judged["tools"] += 1
            if abs(adopted - truth.tool[-1]) > 0.06:
                self._fault("tools", changed, f"{adopted:.2f} kg for {truth.tool[-1]:.2f}")

    def _fault(self, kind: str, time: float, text: str, count: int = 1) -> None:
        act = self._act(time)
        self.verdict.wrong[kind] += count
        self.verdict.by_act[kind, act] += count
        if text:
            self.verdict.faults.append(f"{time:6.1f} s  {act}: {kind}: {text}")

    def _act(self, time: float) -> str:
        begun = [name for name, start, _ in self.truth.acts if start <= time]
        return begun[-1] if begun else "roam"

    def _index(self, time: Array | float) -> Array:
        return np.clip(np.rint(time / STEP).astype(int), 0, len(self.truth.time) - 1)


def _steps(mass: Array) -> Mask:
    return np.abs(np.diff(mass, prepend=mass[0])) > _STEP_OF_MASS


def _stretches(mask: Mask) -> Iterator[slice]:
    return (stretch for (stretch,) in find_objects(label(mask)[0]))


def _near(mask: Mask, before: float, after: float) -> Mask:
    """Also true for `before` seconds before each true sample, and for `after` seconds after it."""
    count, index = np.r_[0, np.cumsum(mask)], np.arange(len(mask))
    first = np.maximum(index - round(after / STEP), 0)
    return count[np.minimum(index + round(before / STEP) + 1, len(mask))] > count[first]


def _range(values: Array, seconds: float) -> Array:
    """The largest minus the smallest within that time to either side."""
    width = 2 * round(seconds / STEP) + 1
    return maximum_filter1d(values, width, axis=0) + maximum_filter1d(-values, width, axis=0)

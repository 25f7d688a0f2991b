"""One episode as rows of frames.parquet and a row of episodes.csv."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from simgap_ros.arrays import Array, Indices, Mask
from simgap_ros.datasets.annotation import Annotation, annotate
from simgap_ros.datasets.episodes import Episode
from simgap_ros.datasets.learning import LONGEST_EPISODE, Learnt, surviving
from simgap_ros.datasets.matching import match
from simgap_ros.errors import SimgapError
from simgap_ros.logs.log import Log
from simgap_ros.signals.samples import Samples
from simgap_ros.signals.series import LONGEST_STEP

UNKNOWN, INTERPOLATED = 3, 4  # in the column `unreliable`, after the trace's own reasons
FORCE, MOMENT, FORCE_SD = ("fx", "fy", "fz"), ("mx", "my", "mz"), ("fx_sd", "fy_sd", "fz_sd")
MOMENT_SD = ("mx_sd", "my_sd", "mz_sd")
COLLISION, DROP, TOOL, ARM = "collision", "drop", "another tool", "another arm"
UNUSABLE = "unusable torques"
_REASONS = ("", "pose", "link")
_KNOWN_SHARE = 0.9  # of an episode's frames, below which its torques count as unusable
_ROUGH = 2.5  # times a sound arm's noise, likewise
_ANOTHER_TOOL = 0.1  # kg from the baseline's
_MOST_FRAMES = 1000 * LONGEST_EPISODE  # that are counted in a broken episode


@dataclass
class Summary:
    """In s, N and kg. Arms and tools are numbered from 1, the commonest first."""

    episode_index: int
    path: str
    frames: int = 0
    duration: float | None = None
    arm: int | None = None
    tool: int | None = None
    tool_mass: float | None = None  # more than the baseline's, or than the arm's first tool
    contacts: int | None = None
    peak_force: float | None = None
    masses: list[float] = field(default_factory=list)
    masses_sd: list[float] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)
    note: str = ""


def external_names(joints: int, suffix: str = "") -> tuple[str, ...]:
    return tuple(f"ext{joint + 1}{suffix}" for joint in range(joints))


def schema(joints: int) -> Any:
    values = ("payload_mass", "payload_mass_sd", *FORCE, *MOMENT, *external_names(joints))
    return pa.schema(
        [
            *[("episode_index", pa.int64()), ("frame_index", pa.int64()), ("time", pa.float64())],
            *[(name, pa.float32()) for name in values],
            ("unreliable", pa.int8()),
            *[
                (name, pa.float32())
                for name in (*FORCE_SD, *MOMENT_SD, *external_names(joints, "_sd"))
            ],
        ]
    )


def annotate_episode(learnt: Learnt, episode: Episode, number: int) -> tuple[Any, Summary]:
    """A broken episode gets rows of NaN, as many as can be counted."""
    reader, summary, log = learnt.reader, Summary(number, str(episode)), None
    names = schema(reader.arm.joints).names[2:]
    with surviving() as problems:
        log = episode.open(reader.options)
        samples = reader.samples(log)
        equations = reader.equations(samples)
        matched = match(learnt.setups, equations)
        # What is neither a known tool nor set down may well be an object.
        beyond = matched.tool is None or learnt.setups.twin.baseline is not None
        found = annotate(equations, matched.fit, matched.tool_mass * beyond, reader.arm)
        values = _at_frames(found, samples, log.count)
        summary.arm, summary.tool = (
            None if n is None else n + 1 for n in (matched.arm, matched.tool)
        )
        summary.tool_mass = None if matched.arm is None else matched.tool_mass
        _summarise(summary, found, values, beyond, matched.roughness)
        summary.note = " ".join([summary.note, *log.warnings]).strip()
    if problems:
        values = np.full((_count(log), len(names)), np.nan)
        summary.flags, summary.note = [UNUSABLE], problems[0]
    summary.frames, reasons = len(values), values[:, names.index("unreliable")]
    reasons[np.isnan(reasons)] = UNKNOWN
    columns = [np.full(len(values), number), np.arange(len(values)), *values.T]
    return pa.table(columns, schema=schema(reader.arm.joints)), summary


def _at_frames(found: Annotation, samples: Samples, count: int) -> Array:
    """The columns from `time` on. A frame that was skipped lies between its neighbours."""
    assert samples.place is not None
    place, frames = np.maximum.accumulate(samples.place), np.arange(count)
    step = (samples.time[-1] - samples.time[0]) / (place[-1] - place[0])
    time = np.interp(frames, place, samples.time) + step * (
        frames - frames.clip(place[0], place[-1])
    )
    nearest = np.searchsorted((found.time[1:] + found.time[:-1]) / 2.0, time)
    smooth = np.column_stack([found.wrench, found.external])
    reasons = np.array([_REASONS.index(doubt) for doubt in found.doubts])[nearest]
    reasons[_lost(place, count)] = INTERPOLATED
    values = np.column_stack(
        [
            time - time[0],
            found.mass[nearest],
            found.mass_sd[nearest],
            *(np.interp(time, found.time, column) for column in smooth.T),
            reasons,
            found.force_sd[nearest],
            found.moment_sd[nearest],
            found.external_sd[nearest],
        ]
    )
    values[np.abs(found.time[nearest] - time) > LONGEST_STEP, 1:] = np.nan
    return values


def _lost(place: Indices, count: int) -> Mask:
    """The frames that were not used. A log that sends each value several times loses none so."""
    latest = np.full(count, -np.inf)
    latest[place] = place
    return np.arange(count) - np.maximum.accumulate(latest) >= np.quantile(np.diff(place), 0.75)


def _summarise(
    summary: Summary, found: Annotation, values: Array, beyond: bool, roughness: float
) -> None:
    summary.duration, summary.contacts = float(values[-1, 0]), len(found.contacts)
    summary.peak_force = max((contact.peak for contact in found.contacts), default=0.0)
    summary.masses = [float(part.mass) for part in found.parts]
    summary.masses_sd = [float(part.spread) for part in found.parts]
    notes = [
        (COLLISION, f"{c.peak:.0f} N at {c.start:.1f} s") for c in found.contacts if c.collision
    ]
    notes += [(DROP, f"{p.mass:.2f} kg at {p.end:.1f} s") for p in found.parts if p.dropped]
    if summary.tool_mass is None:
        notes.append((ARM, "it fits none of the others"))
    elif summary.tool != 1 or (beyond and abs(summary.tool_mass) > _ANOTHER_TOOL):
        alone = ", or an object that is never set down" * (summary.tool is None)
        notes.append((TOOL, f"{summary.tool_mass:+.2f} kg{alone}"))
    if (known := np.isfinite(values[:, 1]).mean()) < _KNOWN_SHARE:
        notes.append((UNUSABLE, f"in {1.0 - known:.0%} of the frames"))
    if roughness > _ROUGH:
        notes.append((UNUSABLE, f"{roughness:.0f} times a sound arm's noise"))
    summary.flags = list(dict.fromkeys(flag for flag, _ in notes))
    summary.note = " ".join(f"{flag.capitalize()}: {text}." for flag, text in notes)


def _count(log: Log | None) -> int:
    count = 0
    with suppress(SimgapError, OSError):
        for raw in log.raw() if log else ():
            if (count := count + len(raw)) > _MOST_FRAMES:
                return 0
    return count

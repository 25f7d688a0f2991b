"""An arm's readings over time: from its recordings, on all cores, or from a monitor's journal."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.errors import SimgapError
from simgap_ros.gaussian import Gaussian, posterior
from simgap_ros.logs.log import Log, LogOptions
from simgap_ros.logs.open import open_log
from simgap_ros.outputs.staging import resolved
from simgap_ros.settings import Settings
from simgap_ros.store import journal
from simgap_ros.store.archive import HISTORY_FOLDER
from simgap_ros.trend.drift import DAY
from simgap_ros.trend.recording import Recording, read_recording
from simgap_ros.twin.friction import FRICTION_SPEED, friction_matrix
from simgap_ros.twin.summary import Z_95
from simgap_ros.twin.twin import Twin
from simgap_ros.workers import parallel_map

# A work cycle meets the same error of the model's form every time round, so the fit takes some of
# it for friction and offset, however long the recording: about this share of the RMS that is left.
_ABSORBED = 0.15
# Real friction follows the twin's curve only near the speeds that were fitted. It goes about as the
# root of the speed, and read at another speed most of that difference is in doubt.
_OTHER_SPEED = 0.4
_GAIN_ERROR = Settings().sensor_accuracy / Z_95
_LEAST_SLIDING = 1.0  # s; a joint that slid for less shows no friction
_NOTABLE_DOUBT = 0.05  # kg
_SAME_RUN = 60.0  # s within which the journal's entries of one run agree on its start
_TRACKING_ERROR = 0.05  # N m, taken for the friction in a journal that holds no intervals


class Estimate(NamedTuple):
    """NaN where it was not seen."""

    value: Array
    spread: Array  # the standard deviation

    @property
    def interval(self) -> Array:
        """95 %, with the two ends on a new last axis."""
        return np.stack([self.value - Z_95 * self.spread, self.value + Z_95 * self.spread], axis=-1)


@dataclass(frozen=True, eq=False)
class Reading:
    name: str
    start: float  # Unix time
    duration: float  # s
    friction: Estimate  # (joints,) N m
    offset: Estimate  # (joints,) N m
    flange_load: Estimate  # () kg, without parts
    residual: Array  # (joints,) N m RMS that the fit leaves


@dataclass(frozen=True, eq=False)
class Readings:
    runs: list[Reading]  # the oldest first
    speed: Array  # (joints,) rad/s, at which friction is read
    skipped: dict[str, str]  # why, by path
    warnings: list[str]
    notes: list[str]


def find_logs(
    paths: Sequence[Path], options: LogOptions, skipped: dict[str, str], seen: set[Path]
) -> Iterator[Log]:
    """A folder without a bag's metadata stands for all that it holds, and links count once."""
    for path in sorted(paths, key=Path.is_symlink):
        if (real := resolved(path)) in seen:
            continue
        seen.add(real)
        try:
            inside = [] if (path / "metadata.yaml").exists() else sorted(path.glob("[!.]*"))
            if inside:
                yield from find_logs(inside, options, skipped, seen)
            else:
                yield open_log(path, options)
        except (SimgapError, OSError) as error:
            skipped[str(path)] = str(error)


def read_logs(
    paths: Sequence[Path],
    options: LogOptions,
    twin: Twin,
    jobs: int | None,
    progress: Callable[[], object],
) -> Readings:
    """Friction, offsets and load are each recording's own; the links are fitted on all of them."""
    ordered = sorted(paths)  # so that their order changes no digit
    read: dict[Path, tuple[float | None, Recording]] = {}
    skipped: dict[str, str] = {}
    originals: dict[object, Path] = {}
    gram = np.zeros((twin.arm.layout.links.stop + 1,) * 2)
    results = parallel_map(partial(_read, twin, options), ordered, jobs)
    for path, result in zip(ordered, results, strict=True):
        progress()
        if isinstance(result, str):
            skipped[str(path)] = result
        elif (first := originals.setdefault((result[0], *result[1].mean), path)) != path:
            skipped[str(path)] = f"It is a copy of {first.name}."
        else:
            read[path], gram = result[:2], gram + result[2]
    starts, warnings = _dates({path: start for path, (start, _) in read.items()}, skipped)
    recordings = {path: read[path][1] for path in sorted(starts, key=starts.__getitem__)}
    if not recordings:
        return Readings([], np.zeros(0), skipped, warnings, [])
    links = posterior(gram[:-1, :-1], gram[:-1, -1])
    sliding = np.array([each.sliding for each in recordings.values()]) + 1e-9
    speed = np.average([each.speed for each in recordings.values()], axis=0, weights=sliding)
    runs = [
        _reading(twin, path, starts[path], each, links, speed) for path, each in recordings.items()
    ]
    warnings += [
        f"{path.name}: {text}" for path in recordings for text in recordings[path].warnings
    ]
    by_links = np.mean([each.by_links[-1] for each in recordings.values()], axis=0)
    notes = []
    if (doubt := Z_95 * math.sqrt(by_links @ links.covariance @ by_links)) > _NOTABLE_DOUBT:
        notes.append(
            f"The flange loads may all be off by the same amount, up to {doubt:.2f} kg, since "
            "torques cannot tell a load from an error of the wrist. Their intervals leave that out."
        )
    if twin.baseline is not None and twin.baseline.mounted_origin == "unknown":
        notes.append("The flange loads leave out whatever was mounted at commissioning.")
    return Readings(runs, speed, skipped, warnings, notes)


def _read(
    twin: Twin, options: LogOptions, path: Path
) -> tuple[float | None, Recording, Array] | str:
    """The start, the recording and its Gram matrix; or why there are none."""
    try:
        log = open_log(path, options)
        recording, gram = read_recording(log, twin)
        return log.start, recording, np.asarray_chkfinite(gram)
    except (SimgapError, OSError) as error:
        return str(error)
    except ValueError as error:  # of the linear algebra
        return f"Its torques cannot be fitted ({error}). Look at it with `simgap inspect`."


def _dates(
    starts: dict[Path, float | None], skipped: dict[str, str]
) -> tuple[dict[Path, float], list[str]]:
    """A file's own date is a poor guess, so it is never mixed with real ones."""
    if dated := {path: start for path, start in starts.items() if start is not None}:
        reason = "Its stamps are no dates, unlike the others'. Record Unix time."
        skipped |= {str(path): reason for path in starts if path not in dated}
        return dated, []
    warning = (
        "No recording's stamps are dates, so each is dated by when its file was last changed. "
        "Check their order, and record Unix time."
    )
    return {path: path.stat().st_mtime for path in starts}, [warning] if starts else []


def _reading(
    twin: Twin,
    path: Path,
    start: float,
    recording: Recording,
    links: Gaussian,
    speed: Array,
) -> Reading:
    """Its figures y = mean + B·u, given all recordings' links u: of covariance C + B·Σᵤ·Bᵀ."""
    layout, by_links = twin.arm.layout, recording.by_links
    mean = recording.mean + by_links @ links.mean
    covariance = (recording.covariance + by_links @ links.covariance @ by_links.T)[:-1, :-1]
    terms = slice(layout.links.stop, layout.armature.start)

    def figures(matrix: Array, share: Array | float, seen: Array | float = 1.0) -> Estimate:
        variance = np.einsum("ja,ab,jb->j", matrix[:, terms], covariance, matrix[:, terms])
        value = seen * (matrix[:, terms] @ mean[:-1])
        absorbed = np.hypot(_ABSORBED * recording.residual, share * value)
        return Estimate(value, np.hypot(np.sqrt(variance), absorbed))

    slid = np.where(recording.sliding >= _LEAST_SLIDING, 1.0, np.nan)
    faster = np.log(np.maximum(recording.speed, 1e-9) / np.maximum(speed, 1e-9))
    share = np.hypot(_GAIN_ERROR, _OTHER_SPEED * faster)
    return Reading(
        path.name,
        start,
        recording.duration,
        figures(friction_matrix(layout, speed), share, slid),
        figures(np.eye(layout.size)[layout.term("offset")], _GAIN_ERROR),
        Estimate(mean[-1], np.hypot(np.sqrt(recording.covariance[-1, -1]), _GAIN_ERROR * mean[-1])),
        recording.residual,
    )


def read_journal(state: Path, joints: int) -> Readings:
    """One reading for each run of the monitor since commissioning, and each day of a long run."""
    warnings: list[str] = []
    entries: list[journal.Entry] = []
    for entry in journal.read(state / HISTORY_FOLDER, warnings):
        if entry.kind == "commissioned":
            entries.clear()
        elif entry.kind == "trend" and len(entry.friction) == joints:
            entries.append(entry)
    starts: list[float] = []
    for entry in entries:
        start = entry.stamp - entry.time % DAY
        starts.append(starts[-1] if starts and abs(start - starts[-1]) < _SAME_RUN else start)
    days = groupby(zip(starts, entries, strict=True), key=lambda pair: pair[0])
    runs = [_tracked(start, [entry for _, entry in day]) for start, day in days]
    runs = [
        replace(run, name=f"run {n}")
        for n, run in enumerate(sorted(runs, key=lambda run: run.start), 1)
    ]
    note = "These are the monitor's own running estimates: the median of each run, or of each day."
    return Readings(runs, np.full(joints, FRICTION_SPEED), {}, warnings, [note])


def _tracked(start: float, entries: list[journal.Entry]) -> Reading:
    def median(key: str, otherwise: float = math.nan) -> Array:
        values = [value for entry in entries if (value := getattr(entry, key)) not in (None, ())]
        shape = () if key.startswith("flange") else len(entries[0].friction)
        return np.median(values, axis=0) if values else np.full(shape, otherwise)

    return Reading(
        "",
        start,
        entries[-1].time % DAY,
        Estimate(median("friction"), median("friction_sd", _TRACKING_ERROR)),
        Estimate(median("offset"), median("offset_sd")),
        Estimate(median("flange_load_mass"), median("flange_load_sd")),
        median("residual_rms"),
    )

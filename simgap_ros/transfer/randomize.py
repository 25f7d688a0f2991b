"""Write a folder of randomised models, for domain randomisation."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from simgap_ros.errors import InputError
from simgap_ros.model.arm import Arm, Source
from simgap_ros.model.formats.source import make_source, read_source
from simgap_ros.model.tree import Revision
from simgap_ros.model.writeback import mjcf_text
from simgap_ros.store.atomic import atomic_write
from simgap_ros.transfer.draws import DRIVE_RANGE, DrawnTwin, draws, run_spread
from simgap_ros.transfer.export import refuse_overwriting, target_warnings
from simgap_ros.transfer.target import Gripper, prepare
from simgap_ros.twin.result import Calibration

MANIFEST = "draws.json"
_FORMAT_VERSION = 1


@dataclass(frozen=True)
class Randomized:
    files: tuple[Path, ...]
    ranges: dict[str, tuple[float, float]]  # by quantity: the least and the most that was drawn
    notes: tuple[str, ...]
    warnings: tuple[str, ...]


def randomize(
    calibration: Calibration,
    folder: Path | str,
    count: int,
    into: Path | str | None = None,
    seed: int = 0,
    *,
    runs: Sequence[Calibration] = (),
    drive_range: float = DRIVE_RANGE,
    flange: str | None = None,
    gripper: Gripper = "auto",
    progress: Callable[[], object] = lambda: None,
) -> Randomized:
    """Export `count` drawn twins into copies of `into`; by default, of the twin's own MJCF."""
    twin, folder = calibration.twin, Path(folder).expanduser()
    if into is None:
        source = make_source(mjcf_text(twin.arm, twin.arm.nominal))
        gripper = "weighed"  # the model's own hand, which the calibration has seen or seen go
    else:
        source = read_source(Path(into))
    files = _files(folder, count, source)
    refuse_overwriting(files, source, twin.arm.source)
    target = prepare(twin, source, flange, gripper)
    roomy = target.with_room(twin.coefficients)
    centre, kept = (twin.coefficients, 0.0) if roomy is None else (roomy, target.kept)
    last, drawn = twin.arm.layout.link(-1).start, []
    for index, draw in enumerate(draws(calibration, count, seed, runs, drive_range, centre, kept)):
        grown = (draw.coefficients - kept)[last] / (centre - kept)[last]
        revision = _with_drives(target.revision(draw.coefficients, grown), target.arm, draw)
        atomic_write(files[index], target.text(revision, folder))
        drawn.append(draw)
        progress()
    result = Randomized(
        tuple(files),
        _ranges(twin.arm, drawn),
        _notes(calibration, len(runs), drive_range),
        tuple(target_warnings(calibration, target, target.revision(centre))),
    )
    atomic_write(folder / MANIFEST, _manifest(result, drawn, seed, target.arm))
    return result


def _files(folder: Path, count: int, source: Source) -> list[Path]:
    suffix = ".urdf" if source.format == "urdf" else ".xml"
    files = [folder / f"twin_{index:04d}{suffix}" for index in range(count)]
    if stale := sorted(set(folder.glob("twin_[0-9]*")) - set(files)):
        raise InputError(
            f"{folder} holds twins of an earlier draw, such as {stale[0].name}, that would stay.",
            "Remove them, or give another --output.",
        )
    return files


def _with_drives(revision: Revision, arm: Arm, draw: DrawnTwin) -> Revision:
    if not draw.drive_factors:
        return revision
    drives = {
        link.name: {
            name: float(factors[index] * getattr(link.drive, name))
            for name, factors in draw.drive_factors.items()
        }
        for index, link in enumerate(arm.links)
    }
    return replace(revision, drives=drives)


def _ranges(arm: Arm, drawn: list[DrawnTwin]) -> dict[str, tuple[float, float]]:
    layout, values = arm.layout, np.array([draw.coefficients for draw in drawn])
    columns = {f"link{index + 1}_mass": layout.link(index).start for index in range(arm.joints)}
    for index in range(arm.joints if arm.torque == "motor" else 0):
        for name in ("coulomb", "viscous"):
            columns[f"joint{index + 1}_{name}"] = layout.term(name)[index]
        columns[f"joint{index + 1}_armature"] = layout.armature.start + index
    return {
        name: (float(values[:, column].min()), float(values[:, column].max()))
        for name, column in columns.items()
    }


def _notes(calibration: Calibration, runs: int, drive_range: float) -> tuple[str, ...]:
    spread = run_spread(calibration)
    notes = [
        f"Between runs the torques are taken to vary by up to {spread.max():.2g} N m RMS"
        + (f", plus the spread of {runs} more calibrations." if runs else "."),
        "Link masses range widely along the null space, where no torque changes.",
    ]
    if calibration.ties:
        notes.append(
            f"The twin and its {len(calibration.ties)} tied supports are drawn equally often."
        )
    if calibration.twin.arm.torque == "link":
        notes.append(
            "Link-side torques never measured armature, damping or friction: each is the model's "
            f"times a factor from 1/{drive_range:g} to {drive_range:g}, so a zero stays zero."
        )
    return tuple(notes)


def _manifest(result: Randomized, drawn: list[DrawnTwin], seed: int, arm: Arm) -> str:
    twins = [
        {
            "file": file.name,
            "sensor_offset": draw.sensor_offset.tolist(),
            "drive_factors": {
                name: factors.tolist() for name, factors in draw.drive_factors.items()
            },
        }
        for file, draw in zip(result.files, drawn, strict=True)
    ]
    head = {"version": _FORMAT_VERSION, "seed": seed, "joints": arm.joint_names}
    return json.dumps(
        head | {"ranges": result.ranges, "notes": result.notes, "twins": twins}, indent=1
    )

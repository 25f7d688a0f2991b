"""Write a folder of randomised models, for domain randomisation."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from simgap_ros import outputs
from simgap_ros.drives.result import DrivenTwin, links_and_servo
from simgap_ros.drives.servo import PER_JOINT, SHARED, Servo
from simgap_ros.model.arm import Arm
from simgap_ros.model.formats.source import make_source, read_source
from simgap_ros.model.tree import Revision
from simgap_ros.model.writeback import mjcf_text
from simgap_ros.outputs import FileKind, FolderKind
from simgap_ros.outputs.kinds import MODEL
from simgap_ros.store.document import strict
from simgap_ros.transfer.draws import DRIVE_RANGE, FRICTION_RANGE, DrawnTwin, draws, run_spread
from simgap_ros.transfer.export import servo_notes, target_warnings
from simgap_ros.transfer.target import Gripper, prepare
from simgap_ros.twin.result import Calibration

MANIFEST = "draws.json"
DRAWS = FolderKind(
    {MANIFEST: FileKind("list of draws", rb'\A\{\s*"version": \d+,\s*"seed": \d+,\s*"joints"')},
    optional={"twin_[0-9]*": MODEL},
)
_FORMAT_VERSION = 1


@dataclass(frozen=True)
class Randomized:
    files: tuple[Path, ...]
    ranges: dict[str, tuple[float, float]]  # by quantity: the least and the most that was drawn
    notes: tuple[str, ...]
    warnings: tuple[str, ...]


def randomize(
    calibration: Calibration | DrivenTwin,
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
    force: bool = False,
) -> Randomized:
    """Export `count` drawn twins into copies of `into`; by default, of the twin's own MJCF."""
    (links, servo), folder = links_and_servo(calibration), Path(folder).expanduser()
    twin = links.twin
    with outputs.transaction([into, twin.arm.source.path], force):
        if into is None:
            source = make_source(mjcf_text(twin.arm, twin.arm.nominal))
            gripper = "weighed"  # the model's own hand, which the calibration has seen or seen go
        else:
            source = read_source(Path(into))
        outputs.claim(folder, DRAWS)
        suffix = ".urdf" if source.format == "urdf" else ".xml"
        files = tuple(folder / f"twin_{index:04d}{suffix}" for index in range(count))
        target = prepare(twin, source, flange, gripper)
        roomy = target.with_room(twin.coefficients)
        centre, kept = (twin.coefficients, 0.0) if roomy is None else (roomy, target.kept)
        last = twin.arm.layout.link(-1).start
        drawn: list[DrawnTwin] = []
        for draw in draws(calibration, count, seed, runs, drive_range, centre, kept):
            grown = (draw.coefficients - kept)[last] / (centre - kept)[last]
            revision = _with_drives(target.revision(draw.coefficients, grown), target.arm, draw)
            outputs.write(files[len(drawn)], target.text(revision, folder, draw.servo), MODEL)
            drawn.append(draw)
            progress()
        result = Randomized(
            files,
            _ranges(twin.arm, drawn),
            (*_notes(links, len(runs), drive_range, servo), *servo_notes(servo, target)),
            tuple(target_warnings(links, target, target.revision(centre), servo)),
        )
        manifest = _manifest(result, drawn, seed, target.arm)
        outputs.write(folder / MANIFEST, manifest, DRAWS.files[MANIFEST])
    return result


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
    figures = {name: values[:, column] for name, column in columns.items()}
    if servos := [draw.servo for draw in drawn if draw.servo is not None]:
        for name in PER_JOINT[:-1]:
            each = np.array([getattr(servo, name) for servo in servos]).T
            figures |= {f"joint{number}_{name}": x for number, x in enumerate(each, 1)}
        figures |= {
            name: np.array([getattr(servo, name) for servo in servos]) for name in SHARED[:2]
        }
    return {name: (float(each.min()), float(each.max())) for name, each in figures.items()}


def _notes(
    calibration: Calibration, runs: int, drive_range: float, servo: Servo | None
) -> tuple[str, ...]:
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
    if servo is not None:
        notes.append(
            "Gains, delay and drives vary within their intervals, and friction by a further factor "
            f"of up to {FRICTION_RANGE:g}, for a colder or a warmer arm."
        )
    elif calibration.twin.arm.torque == "link":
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
            **({} if draw.servo is None else {"drives": strict(asdict(draw.servo))}),
        }
        for file, draw in zip(result.files, drawn, strict=True)
    ]
    head = {"version": _FORMAT_VERSION, "seed": seed, "joints": arm.joint_names}
    return json.dumps(
        head | {"ranges": result.ranges, "notes": result.notes, "twins": twins}, indent=1
    )

"""Baseline and calibration files, each tied to the model that it was made for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from simgap_ros import __version__, outputs
from simgap_ros.errors import ModelError, StateError
from simgap_ros.model.arm import Arm
from simgap_ros.model.flange import MUJOCO_SITE
from simgap_ros.model.formats.urdf import uncorrected
from simgap_ros.model.load import NO_FLANGE, with_flange
from simgap_ros.outputs.kinds import BASELINE
from simgap_ros.store import document, schema
from simgap_ros.store.atomic import atomic_write
from simgap_ros.store.codec import INTEGER, TEXT, array, optional
from simgap_ros.store.reframing import reframed_baseline, reframed_calibration
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.twin import Baseline

CALIBRATION_FILE = "calibration.json"


def save_baseline(path: Path | str, arm: Arm, baseline: Baseline) -> None:
    with document.storing(path):
        content = {**heading(arm), "baseline": schema.baseline(arm.layout).encode(baseline)}
    outputs.write(path, document.render("baseline", content), BASELINE)


def load_baseline(path: Path | str, arm: Arm) -> Baseline:
    """The baseline in a baseline file, a calibration file, or a folder that holds the latter."""
    path = calibration_path(path)
    content = document.read(path, "baseline", "calibration")
    old = stored_arm(path, content, arm)
    with document.blamed_on(path):
        baseline: Baseline | None = optional(schema.baseline(arm.layout)).take(content, "baseline")
    if baseline is None:
        raise StateError(
            f"The calibration in {path} was made against the model, so it holds no baseline.",
            "Make one with simgap commission.",
        )
    if old.fingerprint == arm.fingerprint:
        return baseline
    return replace(reframed_baseline(baseline, old, arm), digest=baseline_digest(old, baseline))


def baseline_digest(arm: Arm, baseline: Baseline) -> str:
    """Tells one commissioning from another, in any release and whichever file holds it."""
    figures = {"correction": baseline.correction.tolist(), "arm": arm.fingerprint}
    return baseline.digest or document.checksum(figures)


def save_calibration(path: Path | str, calibration: Calibration) -> None:
    atomic_write(calibration_path(path), calibration_text(calibration))


def calibration_text(calibration: Calibration, **sections: Any) -> str:
    """A calibration file, which holds its model too, and any further `sections`."""
    arm = calibration.twin.arm
    with document.storing("the calibration"):
        content = schema.calibration(arm).encode(calibration)
    return document.render(
        "calibration", {**heading(arm), **content, **sections, "model": schema.ARM.encode(arm)}
    )


def load_calibration(path: Path | str, arm: Arm | None = None) -> Calibration:
    """A calibration file, or a folder's. With `arm`, it must be of that model, at any flange."""
    path = calibration_path(path)
    return calibration_in(path, document.read(path, "calibration"), arm)


def calibration_in(path: Path, content: Mapping[str, Any], arm: Arm | None) -> Calibration:
    with document.blamed_on(path):
        if arm is None:
            arm = schema.ARM.take(content, "model")
            guessed = any(warning.startswith(NO_FLANGE) for warning in arm.warnings)
            # The first release wrote its guess into twin.xml as MuJoCo's site.
            if guessed or (arm.flange_name == MUJOCO_SITE and not arm.flange[:3, 3].any()):
                arm = with_flange(arm, None)
        stored = schema.calibration(stored_arm(path, content, arm)).decode(content)
    return reframed_calibration(stored, arm)


def calibration_path(path: Path | str) -> Path:
    path = Path(path).expanduser()
    return path / CALIBRATION_FILE if path.is_dir() else path


def now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="seconds")


def heading(arm: Arm | None) -> dict[str, Any]:
    """When a file was written, by which release, and for which model."""
    made_for = None if arm is None else _made_for(arm)
    return {"written": now(), "written_by": f"simgap_ros {__version__}", "made_for": made_for}


def stored_arm(path: Path, content: Mapping[str, Any], arm: Arm) -> Arm:
    """`arm`, with the flange that the file's figures refer to. Refuses a file of another model."""
    with document.blamed_on(path):
        stored = content.get("made_for")
        fingerprint = TEXT.take(stored, "fingerprint")
        for old in _under_stored_flange(stored, arm):
            if old.fingerprint == fingerprint:
                return old
        difference = _difference(stored, arm)
    raise StateError(
        f"{path} was made for another model: {difference}. It was left as it is.",
        "Use the robot and the options that it was made with, or make a new one elsewhere.",
    )


def _under_stored_flange(stored: Any, arm: Arm) -> Iterator[Arm]:
    if "flange_pose" in stored:
        pose = schema.POSE.take(stored, "flange_pose")
        tool = schema.BODY.take(stored, "tool_in_model")
        yield replace(arm, flange=pose, tool_in_model=tool)
        return
    # The first release stored only the name, which another description of the arm may spell anew.
    for name in (TEXT.take(stored, "flange"), arm.flange_name, arm.links[-1].name):
        with suppress(ModelError):
            yield with_flange(arm, name)


def _made_for(arm: Arm) -> dict[str, Any]:
    return {
        "robot": arm.preset or arm.name,
        "joints": arm.joints,
        "torque": arm.torque,
        "flange": arm.flange_name,
        "flange_guessed": arm.flange_guessed,
        "flange_pose": arm.flange,
        "tool_in_model": arm.tool_in_model,
        "gravity": arm.gravity,
        "fingerprint": arm.fingerprint,
    }


def _difference(stored: Any, arm: Arm) -> str:
    ours = _made_for(arm)
    for key, codec in (("robot", TEXT), ("joints", INTEGER), ("torque", TEXT)):
        if codec.take(stored, key) != ours[key]:
            return f"it has {key} {stored[key]}, and this arm has {ours[key]}"
    gravity = array(3).take(stored, "gravity").tolist()
    if gravity != arm.gravity.tolist():
        return f"it has gravity {gravity}, and this arm has {arm.gravity.tolist()}"
    if uncorrected(arm.source.text) != arm.source.text:
        return (
            f"another '{ours['robot']}'; this one holds simgap's corrections, so try its original"
        )
    return f"another '{ours['robot']}', with other masses, friction or geometry"

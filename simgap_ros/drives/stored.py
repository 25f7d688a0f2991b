"""drives.json, and the one way to read a twin from whichever file holds it."""

from __future__ import annotations

from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from simgap_ros import outputs
from simgap_ros.drives.posterior import Posterior
from simgap_ros.drives.result import DrivenTwin, TrackingErrors
from simgap_ros.drives.servo import PER_JOINT, SHARED, UNITS, Servo, Structure
from simgap_ros.drives.ties import DriveTie
from simgap_ros.errors import InputError
from simgap_ros.model.arm import Arm
from simgap_ros.model.load import load_arm
from simgap_ros.model.preset import PRESET_NAMES
from simgap_ros.store import codec, document, schema
from simgap_ros.store.files import calibration_in, calibration_path, heading, load_baseline
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.summary import summarise
from simgap_ros.twin.twin import Twin

DRIVES_FILE = "drives.json"
_STRUCTURE = codec.record(Structure, **{field.name: codec.FLAG for field in fields(Structure)})
_ERRORS = codec.record(
    TrackingErrors, **{field.name: codec.NUMBER for field in fields(TrackingErrors)}
)
_TIES = codec.tuple_of(
    codec.record(
        DriveTie,
        figures=codec.TEXTS,
        joints=codec.tuple_of(codec.INTEGER),
        message=codec.TEXT,
        remedy=codec.TEXT,
    )
)


def drives_json(twin: DrivenTwin) -> dict[str, Any]:
    """What `drives --json` prints, and drives.json starts with."""
    servo = twin.servo
    figures: dict[str, Any] = {}
    for name in (*PER_JOINT, *SHARED, "latency"):
        figures |= {name: getattr(servo, name), f"{name}_interval": twin.intervals[name]}
    return {
        "joints": twin.calibration.twin.arm.joint_names,
        **figures,
        **asdict(servo.structure),
        "units": UNITS,
        "ties": _TIES.encode(twin.ties),
        "flange_error_mm": _ERRORS.encode(twin.flange_error_mm),
        "notes": twin.notes,
        "warnings": twin.warnings,
    }


def drives_text(twin: DrivenTwin) -> str:
    arm = twin.calibration.twin.arm
    with document.storing("the drives"):
        rest = codec.put(twin, _rest(arm))
        links = schema.calibration(arm).encode(twin.calibration)
    links = {**heading(arm), **links, "model": schema.ARM.encode(arm)}
    return document.render("drives", {**drives_json(twin), **rest, "calibration": links})


def load_twin(
    path: Path | str, arm: Arm | None = None, robot: str | None = None
) -> Calibration | DrivenTwin:
    """From the folder or the file of `drives` or of a calibration, or from a baseline.

    A baseline lacks its model: that is `arm`, else `robot`, else the preset that it names.
    """
    path = Path(path).expanduser()
    path = path / DRIVES_FILE if (path / DRIVES_FILE).is_file() else calibration_path(path)
    outputs.note_input(path)
    content = document.read(path, "calibration", "drives", "baseline")
    if content["format"].endswith("calibration"):
        return calibration_in(path, content, arm)
    if content["format"].endswith("drives"):
        return _driven(path, content, arm)
    arm = arm or _commissioned_arm(path, content, robot)
    return summarise(Twin.unchanged(arm, load_baseline(path, arm)), method="commissioning")


def _rest(arm: Arm) -> dict[str, codec.Codec]:
    size = len(PER_JOINT) * arm.joints + len(SHARED)
    vector = codec.array(size)
    return {
        "link_correction": schema.coefficients(arm.layout),
        "noise": codec.array(arm.joints),
        "posterior": codec.record(
            Posterior, best=vector, centre=vector, covariance=codec.array(size, size)
        ),
    }


def _driven(path: Path, content: dict[str, Any], arm: Arm | None) -> DrivenTwin:
    calibration = calibration_in(path, content.get("calibration", {}), arm)
    arm = calibration.twin.arm
    own, shared = codec.array(arm.joints), codec.NUMBER
    figures = dict.fromkeys(PER_JOINT, own) | dict.fromkeys(SHARED, shared)
    ends = {name: codec.array(*(arm.joints, 2)[name not in PER_JOINT :]) for name in UNITS}
    keys = {"ties": _TIES, "flange_error_mm": _ERRORS, "notes": codec.TEXTS, **_rest(arm)}
    with document.blamed_on(path):
        return DrivenTwin(
            calibration=calibration,
            servo=Servo(
                **codec.take(content, Servo, figures), structure=_STRUCTURE.decode(content)
            ),
            intervals={name: each.take(content, f"{name}_interval") for name, each in ends.items()},
            **codec.take(content, DrivenTwin, keys),
        )


def _commissioned_arm(path: Path, content: dict[str, Any], robot: str | None) -> Arm:
    with document.blamed_on(path):
        made_for = content.get("made_for", {})
        name, flange, torque = (codec.TEXT.take(made_for, k) for k in ("robot", "flange", "torque"))
        gravity = codec.array(3).take(made_for, "gravity")
    if robot is None and name not in PRESET_NAMES:
        raise InputError(
            f"The baseline {path} does not hold its model, '{name}'.",
            "Give the URDF or MJCF that it was commissioned with as --robot.",
        )
    return load_arm(
        robot or name, torque, None if made_for.get("flange_guessed") else flange, gravity
    )

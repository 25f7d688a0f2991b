"""The files of an output folder."""

from __future__ import annotations

from pathlib import Path

from simgap_ros import outputs
from simgap_ros.model.writeback import field_origins, format_notes, mjcf_text, urdf_text
from simgap_ros.outputs.kinds import CALIBRATION, MODEL, RESULTS
from simgap_ros.store.files import CALIBRATION_FILE, calibration_text
from simgap_ros.twin.result import Calibration


def write_results(directory: Path | str, calibration: Calibration, *, force: bool = False) -> None:
    """Write calibration.json, twin.xml and twin.urdf: all three, or none.

    They take the place of an earlier run's results; `force` lets them replace other files too.
    """
    folder, arm, coefficients = Path(directory), calibration.twin.arm, calibration.twin.coefficients
    about = {"notes": format_notes(arm, coefficients), "origins": field_origins(arm, coefficients)}
    with outputs.transaction([arm.source.path], force):
        outputs.claim(folder, outputs.FolderKind({}, {**RESULTS.files, **RESULTS.optional}))
        outputs.write(folder / "twin.xml", mjcf_text(arm, coefficients), MODEL)
        outputs.write(folder / "twin.urdf", urdf_text(arm, coefficients), MODEL)
        text = calibration_text(calibration, twin_files=about)
        outputs.write(folder / CALIBRATION_FILE, text, CALIBRATION)

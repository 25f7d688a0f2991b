"""The files of an output folder."""

from __future__ import annotations

from pathlib import Path

from simgap_ros.model.writeback import field_origins, format_notes, mjcf_text, urdf_text
from simgap_ros.store.atomic import write_together
from simgap_ros.store.files import CALIBRATION_FILE, calibration_text
from simgap_ros.store.state import refuse_state_folder
from simgap_ros.twin.result import Calibration


def write_results(directory: Path | str, calibration: Calibration) -> None:
    """Write calibration.json, twin.xml and twin.urdf: all three, or on a full disk none."""
    folder, twin = Path(directory).expanduser(), calibration.twin
    refuse_state_folder(folder)
    about = {
        "notes": format_notes(twin.arm, twin.coefficients),
        "origins": field_origins(twin.arm, twin.coefficients),
    }
    write_together(
        {
            folder / "twin.xml": mjcf_text(twin.arm, twin.coefficients),
            folder / "twin.urdf": urdf_text(twin.arm, twin.coefficients),
            folder / CALIBRATION_FILE: calibration_text(calibration, twin_files=about),
        }
    )

"""A calibration as the JSON object that commands and events carry."""

from __future__ import annotations

import math
from dataclasses import asdict
from typing import Any

from simgap_ros.twin.friction import joint_changes
from simgap_ros.twin.result import Calibration, Load


def calibration_json(calibration: Calibration) -> dict[str, Any]:
    """Plain lists, numbers and strings. The end of an interval that nothing bounds is null."""
    return {
        "support": list(calibration.twin.support),
        "ties": [list(tie.support) for tie in calibration.ties],
        "tie_payload_masses": [float(tie.payload_mass) for tie in calibration.ties],
        "flagged": bool(calibration.flagged),
        "explained": bool(calibration.explained),
        "payload": load_json(calibration.payload),
        "flange_load": load_json(calibration.flange_load),
        "flange_load_known": calibration.twin.flange_load_known,
        "joint_changes": [asdict(change) for change in joint_changes(calibration)],
        "leakage": {
            quantity: [float(end) if math.isfinite(end) else None for end in interval]
            for quantity, interval in calibration.leakage.items()
        },
        "method": calibration.method,
        "tool": calibration.tool,
        "verified": bool(calibration.verified),
        "notes": list(calibration.notes),
        "next_step": calibration.next_step,
    }


def load_json(load: Load) -> dict[str, Any]:
    return {
        "apparent_mass": float(load.apparent_mass),
        "apparent_mass_interval": [float(end) for end in load.apparent_mass_interval],
        "mass": float(load.mass),
        "mass_interval": [float(end) for end in load.mass_interval],
        "com": load.com.tolist(),
        "com_interval": load.com_interval.tolist(),
        "inertia": load.inertia.tolist(),
        "inertia_interval": load.inertia_interval.tolist(),
        "undetermined": list(load.undetermined),
    }

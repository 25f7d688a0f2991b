"""The loop's longer sentences."""

from __future__ import annotations

from simgap_ros.monitoring.recognition import Match
from simgap_ros.twin.result import Calibration


def adoption_message(calibration: Calibration) -> str:
    layout, payload = calibration.twin.arm.layout, calibration.payload
    spread = (payload.mass_interval[1] - payload.mass_interval[0]) / 2.0
    digits = 3 if spread < 0.03 else 2
    weight = f"{payload.mass:.{digits}f} ± {spread:.{digits}f} kg" if payload.mass else "nothing"
    if calibration.method == "declared" and not calibration.verified:
        return f"'{calibration.tool}' is taken as declared; it is too light a change to check."
    if calibration.method != "sapc":
        return f"Recognised '{calibration.tool}': the payload is {weight}."
    others = [group for group in calibration.selected if group != layout.last_link]
    parts = [f"The payload is {weight}."] if layout.last_link in calibration.selected else []
    parts += [f"Recalibrated {', '.join(others)}."] if others else []
    parts += ["The data leave open where the mass sits."] if calibration.flagged else []
    return " ".join(parts)


def undecided_message(match: Match | None, moving: bool) -> str:
    if match is None:
        return (
            "At rest a steady push looks like a mass, so this stays undecided until the arm moves."
        )
    if match.alike:
        names = ", ".join(f"'{name}'" for name in (match.tool.name, *match.alike))
        return f"The load is one of {names}, which are too alike to tell apart " + (
            "in this motion." if moving else "at rest."
        )
    return f"The load looks like '{match.tool.name}'; that is provisional until the arm moves."

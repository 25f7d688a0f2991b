"""The loop's events in words, each with what to do next."""

from __future__ import annotations

from simgap_ros.explanation.recognition import Match
from simgap_ros.explanation.swap import SwapReading
from simgap_ros.gaussian import Gaussian
from simgap_ros.monitoring.concerns import Concern
from simgap_ros.monitoring.events import Event, Part
from simgap_ros.twin.doubts import PULLED
from simgap_ros.twin.priors import accuracy_covariance
from simgap_ros.twin.result import Calibration, Interval
from simgap_ros.twin.summary import load_of

LOOK = "Look for a touch, a snagged cable or a new load. Keep the arm moving, to have it weighed."
UNEXPLAINED = "Remove the cause. To live with it, run simgap acknowledge; or simgap recommission."
MOVE = "Move the arm, or let go of it."
ACCEPT = "Run simgap accept to adopt it, or simgap acknowledge to keep the twin as it is."
SERVICE = "Have the joint checked, and run simgap acknowledge to accept the wear so far."
_ADVICE = {
    "swap": "If a tool was swapped, keep the arm moving to have it weighed, or declare it.",
    "wear": SERVICE,
    "task": "Check the gripper and the part, then run simgap acknowledge.",
}


def weight(mass: float, interval: Interval) -> str:
    spread = (interval[1] - interval[0]) / 2.0
    digits = 3 if spread < 0.03 else 2
    return f"{mass:.{digits}f} ± {spread:.{digits}f} kg"


def alarm(time: float, concern: Concern | None, text: str, details: dict[str, str]) -> Event:
    """`text` says more than that the torques have left the twin, if more is known."""
    origin = "" if concern is None else concern.origin
    advice = _ADVICE.get("task" if "task" in details else origin, LOOK)
    if concern is None:
        return Event(time, "alarm", text, details=details, advice=advice)
    found, details = concern.suspicion, details | ({"cause": origin} if origin else {})
    finding = concern.finding or f"The torques have left the twin since {found.onset:.2f} s."
    text = f"{finding} {text}".strip()
    evidence = None if origin == "wear" else found.evidence
    about = found.onset, found.suspects, evidence
    return Event(time, "alarm", text, *about, details=details, advice=advice)


def contact(time: float, concern: Concern) -> Event:
    message = (
        f"A contact of up to {concern.peak_force:.1f} N ({concern.peak:.1f} N m) "
        f"from {concern.onset:.2f} s has ended."
    )
    details = {"peak": f"{concern.peak:.3f}"}
    return Event(
        time, "contact", message, concern.onset, details=details, peak_force=concern.peak_force
    )


def carry(time: float, onset: float, end: float, part: Gaussian) -> Event:
    load = load_of(*part)
    message = f"A part of {weight(load.mass, load.mass_interval)} was held for {end - onset:.1f} s."
    weighed = Part(end, load.mass, load.mass_interval, tuple(load.com.tolist()))
    return Event(time, "carry", message, onset, part=weighed)


def adoption(calibration: Calibration) -> str:
    layout, payload = calibration.twin.arm.layout, calibration.payload
    mass = weight(payload.mass, payload.mass_interval) if payload.mass else "nothing"
    if calibration.method == "declared" and not calibration.verified:
        return f"'{calibration.tool}' is taken as declared; this motion cannot check it."
    if calibration.method in ("declared", "known_tool"):
        return f"Recognised '{calibration.tool}': the payload is {mass}."
    others = [group for group in calibration.selected if group != layout.last_link]
    parts = [f"The payload is {mass}."] if layout.last_link in calibration.selected else []
    parts += [f"Recalibrated {', '.join(others)}."] if others else []
    if calibration.flagged:
        pulled = PULLED in calibration.doubts
        parts.append(PULLED if pulled else "The data leave open where the mass sits.")
    return " ".join(parts)


def undecided(time: float, concern: Concern, match: Match | None, moving: bool) -> Event:
    if match is None:
        text = (
            "At rest a steady push looks like a mass, so this stays undecided until the arm moves."
        )
        return Event(time, "undecided", text, concern.onset, advice=MOVE)
    text = f"The load looks like '{match.tool.name}'; that is provisional until the arm moves."
    if match.alike:
        names = ", ".join(f"'{name}'" for name in (match.tool.name, *match.alike))
        where = "in this motion" if moving else "at rest"
        text = f"The load is one of {names}, which are too alike to tell apart {where}."
    details = {"tool": match.tool.name, "alike": ",".join(match.alike)}
    advice = "Say which it is with simgap declare." if match.alike else MOVE
    return Event(time, "undecided", text, concern.onset, details=details, advice=advice)


def log_ended(change: Gaussian, accuracy: float) -> str:
    """`change` is the load beyond the adopted payload, as far as the rows have shown one."""
    text = "The log ended before the change could be decided; the twin stays as it was."
    load = load_of(change.mean, change.covariance + accuracy_covariance(change.mean, accuracy))
    if abs(load.mass) <= 2.0 * change.spread:
        return text
    return f"{text} Unverified, it weighs {weight(load.mass, load.mass_interval)}."


def swapped(swap: SwapReading) -> str:
    return (
        f"The payload seems {swap.mass:+.2f} ± {2.0 * swap.spread:.2f} kg off "
        "since the arm was last watched."
    )

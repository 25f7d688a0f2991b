"""The loop's events in words, each with what to do next. Displays add the time."""

from __future__ import annotations

from simgap_ros.estimation.causes import LOAD, PRESS
from simgap_ros.gaussian import Gaussian
from simgap_ros.monitoring.events import SERVICE, Event, Part
from simgap_ros.tracking.changes import Change, Contact
from simgap_ros.tracking.open_change import LOUD, OpenChange
from simgap_ros.tracking.recognition import Match
from simgap_ros.twin.doubts import PULLED
from simgap_ros.twin.priors import accuracy_covariance
from simgap_ros.twin.result import Calibration, Load
from simgap_ros.twin.summary import load_of
from simgap_ros.twin.tool import BARE

Accuracy = tuple[float, float]  # the setting `sensor_accuracy`, and the twin's `scale_doubt`

UNEXPLAINED = "Remove the cause. To live with it, run simgap acknowledge; or simgap recommission."
MOVE = "Move the arm, or let go of it."
ACCEPT = "Run simgap accept to adopt it, or simgap acknowledge to keep the twin as it is."
NOT_CONFIRMED = "Not confirmed by further motion; the model is unchanged."
GONE = "The change has gone, and the joint torques agree with the model again."
_DIFFER = "Joint torques differ from the model."
_ADVICE = {
    "": "Look for a touch, a snagged cable or a new load. Keep the arm moving, to have it weighed.",
    "swap": "If a tool was swapped, keep the arm moving to have it weighed, or declare it.",
    "creep": "Look for build-up on the tool, or a container that fills or leaks.",
    "wear": SERVICE,
    "task": "Check the gripper and the part, then run simgap acknowledge.",
}


def weight(load: Load) -> str:
    spread = (load.apparent_mass_interval[1] - load.apparent_mass_interval[0]) / 2.0
    digits = 3 if spread < 0.03 else 2
    return f"{load.apparent_mass:.{digits}f} ± {spread:.{digits}f} kg"


def weighed(load: Gaussian, accuracy: Accuracy) -> Load:
    """With the sensors' accuracy in its intervals."""
    return load_of(load.mean, load.covariance + accuracy_covariance(load.mean, *accuracy))


def suspicion(opened: OpenChange) -> str:
    """By the rows so far."""
    found = opened.explanation
    if opened.change.finding or found is None or not found.best.came or not found.fits:
        return opened.change.finding or _DIFFER
    if found.best.has(LOAD, PRESS) and not opened.path.has_left:
        return "A vertical force acts on the tool, or its load has changed."
    if found.best.has(LOAD):
        return _seems_to_carry(found.load(found.best).mean[0])
    return f"There seems to be {found.best.came[0].description}."


def standing(change: Change | None) -> str:
    if change is None or change.cause is None or change.finding:
        return _DIFFER if change is None else change.finding or _DIFFER
    if change.is_load:
        return _seems_to_carry(change.mass) + " Its mass is changing." * change.is_drifting
    return f"There seems to be {change.cause.description}."


def _seems_to_carry(mass: float) -> str:
    return f"The flange seems to carry {abs(mass):.2f} kg {'more' if mass > 0.0 else 'less'}."


def accepted(change: Change) -> str:
    assert change.cause is not None
    what = change.cause.description
    if change.is_load:
        what = f"{abs(change.mass):.2f} kg of {'extra' if change.mass > 0 else 'missing'} payload"
    return f"{what[0].upper()}{what[1:]} is accepted, but not in the model."


def alarm(time: float, change: Change | None, text: str, details: dict[str, str]) -> Event:
    origin = "" if change is None else change.origin
    advice = _ADVICE["task" if "task" in details else origin]
    if change is None:
        return Event(time, "alarm", text, details=details, advice=advice)
    about = change.onset, change.suspects, change.evidence or None
    details = details | ({"cause": origin} if origin else {})
    return Event(time, "alarm", text, *about, details=details, advice=advice)


def contact(time: float, change: Change, peak: Contact) -> Event:
    size = f"{peak.force:.1f} N ({peak.torque:.1f} N m)"
    size = size if peak.force >= 1.0 else f"{peak.torque:.2f} N m on a joint"
    message = f"A contact of up to {size} has ended."
    details = {"peak": f"{peak.torque:.3f}", "peak_force_sd": f"{peak.force_sd:.2f}"}
    if 1.0 <= peak.force < LOUD / 2.0 * peak.force_sd:
        message += f" Its peak is doubtful, by {2.0 * peak.force_sd:.0f} N."
        details["doubtful"] = "true"
    return Event(time, "contact", message, change.onset, details=details, peak_force=peak.force)


def carry(time: float, change: Change, end: float, accuracy: Accuracy) -> Event:
    load = weighed(change.lifted or change.load, accuracy)
    message = f"A part of {weight(load)} was held for {change.age(end):.1f} s."
    at_end = None if change.lifted is None else change.mass
    if at_end is not None:
        message += f" By then it weighed {at_end:.2f} kg."
    part = Part(end, load.mass, load.mass_interval, tuple(load.com.tolist()), at_end)
    return Event(time, "carry", message, change.onset, part=part)


def adoption(calibration: Calibration) -> str:
    layout, payload = calibration.twin.arm.layout, calibration.payload
    mass = weight(payload) if payload.apparent_mass else "nothing"
    if calibration.method == "declared" and not calibration.verified:
        return f"'{calibration.tool}' is taken as declared; this motion cannot check it."
    if calibration.tool == BARE and not calibration.is_fitted:
        return "The flange is bare again."
    if calibration.method in ("declared", "known_tool"):
        return f"Recognised '{calibration.tool}': the payload is {mass}."
    others = [group for group in calibration.selected if group != layout.last_link]
    parts = [f"The payload is {mass}."] if layout.last_link in calibration.selected else []
    parts += [f"Recalibrated {', '.join(others)}."] if others else []
    if calibration.flagged:
        pulled = PULLED in calibration.doubts
        parts.append(PULLED if pulled else "The data leave open where the mass sits.")
    return " ".join(parts)


def undecided(time: float, change: Change, match: Match | None, moving: bool) -> Event:
    if match is None:
        text = (
            "At rest a steady push looks like a mass, so this stays undecided until the arm moves."
        )
        return Event(time, "undecided", text, change.onset, advice=MOVE)
    text = f"The load looks like '{match.tool.name}'; that is provisional until the arm moves."
    if match.alike:
        names = ", ".join(f"'{name}'" for name in (match.tool.name, *match.alike))
        where = "in this motion" if moving else "at rest"
        text = f"The load is one of {names}, which are too alike to tell apart {where}."
    details = {"tool": match.tool.name, "alike": ",".join(match.alike)}
    advice = "Say which it is with simgap declare." if match.alike else MOVE
    return Event(time, "undecided", text, change.onset, details=details, advice=advice)


def log_ended(change: Gaussian, accuracy: Accuracy) -> str:
    """`change` is the load beyond the adopted payload, as far as the rows have shown one."""
    text = "The log ended before the change could be decided; the twin stays as it was."
    if abs(change.mean[0]) <= 2.0 * change.spread:
        return text
    return f"{text} Unverified, it weighs {weight(weighed(change, accuracy))}."

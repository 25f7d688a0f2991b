"""The monitor's health in a technician's terms: what is wrong, and what to do about it."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum

from simgap_ros.model.arm import Arm
from simgap_ros.monitoring.events import SERVICE, JointStatus, Status, wear_of
from simgap_ros.report import phrases
from simgap_ros.report.conclusions import conclude_calibration, mass_of
from simgap_ros.report.parts import ALARMED_STATES
from simgap_ros.report.summary import Summary, summarise_live
from simgap_ros.twin.result import Calibration

SILENT_AFTER = 2.0  # s; drivers publish at 30 Hz or more
_LOSS_SHOWN_FOR = 30.0  # s that a loss stays on display, so that someone can see it
_LOSS_THAT_MATTERS = 0.01  # of the samples between two checks; rows average over less
_DRIFT_THAT_MATTERS = 1.0  # N m; a sound sensor's offset moves by up to 0.6 between runs
_ALARMS_TOLD = 2  # beside the headline; `simgap status` lists them all
_CALIBRATOR_FAULTS = {
    "absent": "No calibrator is running, so a change can be detected but not calibrated. "
    "Start the calibrator node in the monitor's namespace.",
    "late": "The calibrator has not answered in time. Check that it runs, and its computer's load.",
    "failed": "The last fit failed. Move the arm through more varied poses; "
    "simgap/events has the reason.",
}


class Level(IntEnum):
    OK = 0
    WARN = 1
    ERROR = 2
    STALE = 3

    @property
    def word(self) -> str:
        return ("ok", "warning", "error", "stale")[self]


@dataclass(frozen=True)
class InputHealth:
    topic: str
    samples: int = 0
    dropped: int = 0
    rate: float = 0.0  # Hz
    silence: float | None = None  # wall seconds since the last message; None before the first
    warnings: tuple[str, ...] = ()

    @property
    def flowing(self) -> bool:
        return self.silence is not None and self.silence < SILENT_AFTER


@dataclass(frozen=True)
class Check:
    name: str
    level: Level
    message: str
    values: dict[str, str] = field(default_factory=dict)
    summary: Summary | None = None  # of all the checks; the auditor's carries it


class HealthChecks:
    """Remembers the counts of the last run, so that an old loss does not warn for ever."""

    def __init__(self) -> None:
        self._samples = self._dropped = 0
        self._lost_at = -math.inf

    def run(
        self, status: Status, health: InputHealth, arm: Arm | None, calibration: Calibration | None
    ) -> list[Check]:
        names = () if arm is None else arm.joint_names
        source, calibrator = (
            _input(health, self._is_losing(health)),
            _calibrator(status, calibration),
        )
        joints = [_joint(index, name, status, health) for index, name in enumerate(names)]
        # While an alarm goes on, the joints only repeat its suspects.
        others = [source, calibrator, *([] if is_alarmed(status) else joints)]
        errors, warnings = (
            [check.message for check in others if check.level == level]
            for level in (Level.ERROR, Level.WARN)
        )
        if status.provisional:
            warnings.append(
                "The baseline was learnt at rest. Move the arm, and it is learnt again."
            )
        summary = summarise_live(status, calibration, errors, warnings)
        return [source, _auditor(status, health, summary), calibrator, *joints]

    def _is_losing(self, health: InputHealth) -> bool:
        if health.dropped - self._dropped > _LOSS_THAT_MATTERS * (health.samples - self._samples):
            self._lost_at = time.monotonic()
        self._samples, self._dropped = health.samples, health.dropped
        return time.monotonic() - self._lost_at < _LOSS_SHOWN_FOR


def verdict(checks: Iterable[Check]) -> Level:
    """The worst level. What is stale is so because of an error."""
    return min(max((check.level for check in checks), default=Level.WARN), Level.ERROR)


def is_alarmed(status: Status) -> bool:
    """A routine part or contact also passes through `suspect`, but raises no alarm."""
    if status.state == "suspect":
        return any(not alarm.ended_by for alarm in status.alarms)
    return status.state in ALARMED_STATES


def _input(health: InputHealth, losing: bool) -> Check:
    topic, warnings = health.topic, list(health.warnings)
    values = {
        "Topic": topic,
        "Rate (Hz)": phrases.fixed(health.rate, 0),
        "Samples": str(health.samples),
        "Dropped": str(health.dropped),
    }
    if health.silence is None:
        level = Level.WARN
        text = f"Nothing has arrived on {topic}. Start the driver, or set the topic parameter."
    elif not health.flowing:
        level = Level.ERROR
        text = (
            f"The arm is not being watched: {topic} has been silent for {health.silence:.0f} s. "
            "Check the driver and the network."
        )
    elif losing:
        level = Level.WARN
        text = "Samples are being lost or are unusable. Check the network and this computer's load."
    elif warnings:
        level, text = Level.WARN, ""
    else:
        level, text = Level.OK, f"Receiving {topic} at {health.rate:.0f} Hz."
    return Check("Input", level, " ".join([text, *warnings]).strip(), values)


def _auditor(status: Status, health: InputHealth, summary: Summary) -> Check:
    values = {
        "State": status.state,
        "Evidence": phrases.fixed(status.evidence, 1),
        "Threshold": phrases.fixed(status.threshold, 1),
        "Suspects": ", ".join(status.suspects) or "none",
        "Twin confirmed by motion": "yes" if status.confirmed else "no",
        "Smallest detectable payload change (kg)": phrases.significant(status.detectable_mass, 2),
        "Not visible in this motion": ", ".join(status.blind) or "none",
        "Open alarms": str(len(status.alarms)),
        "Accepted changes": " ".join(map(phrases.sentence, status.tolerated)) or "nothing",
        "Notes": " ".join(status.notes) or "none",
    }
    doubts = status.alarms or status.broken_assumptions or status.provisional
    doubts = doubts or any(text not in health.warnings for text in status.warnings)
    calm = status.state in ("watching", "suspect") and not is_alarmed(status)
    if status.state == "unexplained":
        level = Level.ERROR
    elif status.state != "waiting" and not health.flowing:
        level = Level.STALE
    else:
        level = Level.OK if calm and not doubts else Level.WARN
    text = " ".join(map(str, [summary, *summary.alarms[:_ALARMS_TOLD], *summary.warnings]))
    return Check("Auditor", level, text, values, summary)


def _calibrator(status: Status, calibration: Calibration | None) -> Check:
    values = {"State": status.calibrator}
    level, text = Level.OK, "No twin is adopted yet."
    if calibration is not None:
        conclusion = conclude_calibration(calibration)
        text = f"Adopted twin: {conclusion.sentence}"
        if conclusion.tone in ("caution", "bad"):
            level, text = Level.WARN, f"{conclusion.sentence} {conclusion.next_step}".strip()
        values |= {
            "Calibration": str(calibration.identifier),
            "Changed parts": ", ".join(calibration.twin.support) or "none",
            "Payload": mass_of(calibration.payload),
            "Flange load": mass_of(calibration.flange_load),
            "Leakage of the payload": phrases.span(calibration.leakage["payload_mass"], "kg"),
            "Flagged": "yes" if calibration.flagged else "no",
        }
    if status.calibrator in _CALIBRATOR_FAULTS:
        level = Level.ERROR if status.calibrator == "absent" else Level.WARN
        text = _CALIBRATOR_FAULTS[status.calibrator]
    elif status.calibrator == "working":
        text = "Fitting a new twin. Keep the arm moving."
    return Check("Calibrator", level, text, values)


def _joint(index: int, name: str, status: Status, health: InputHealth) -> Check:
    title, values = f"Joint {index + 1}", {"Name": name}
    if index >= len(status.joints):
        return Check(title, Level.OK, "Not checked until the arm is commissioned.", values)
    joint = status.joints[index]
    values |= {
        "Residual RMS (N m)": phrases.fixed(joint.residual_rms, 3),
        "Expected noise (N m)": phrases.fixed(joint.noise, 3),
        "Lag-1 correlation": phrases.fixed(joint.whiteness, 2),
        "Offset drift (N m)": phrases.fixed(joint.offset_drift, 3),
        "Friction drift (N m)": phrases.fixed(joint.friction_drift, 3),
        "Friction gained since commissioning (N m)": phrases.fixed(joint.wear, 3),
    }
    if not health.flowing:
        return Check(title, Level.STALE, "No samples arrive. See Input.", values)
    return Check(title, *_judge_joint(index + 1, joint, status), values)


def _judge_joint(number: int, joint: JointStatus, status: Status) -> tuple[Level, str]:
    residual = f"Residual {joint.residual_rms:.2f} N m"
    if joint.worn:
        return Level.WARN, f"{wear_of(number, joint.wear)} {SERVICE}"
    if status.state == "paused":
        return Level.OK, "Not checked while the monitor is paused."
    if is_alarmed(status):
        if f"joint{number}" in status.suspects:
            return (
                Level.WARN,
                f"{residual}; its friction is suspected. Look for rubbing or a cable.",
            )
        if f"link{number}" in status.suspects:
            return Level.WARN, f"{residual}; its link is suspected. Look for a load or a touch."
        # While the twin is wrong, the drifts say nothing about this joint.
        return Level.OK, f"{residual}; not among the suspects of the open alarm."
    if abs(joint.offset_drift) > _DRIFT_THAT_MATTERS:
        return Level.WARN, (
            f"The torque of joint {number} is offset by {joint.offset_drift:+.1f} N m. "
            "Look for a cable that pulls, and have the torque sensor's zero checked."
        )
    if abs(joint.friction_drift) > _DRIFT_THAT_MATTERS:
        return Level.WARN, (
            f"The friction of joint {number} has drifted by {joint.friction_drift:+.1f} N m. "
            "If it stays so once the arm is warm, have the joint inspected."
        )
    return Level.OK, f"{residual}."

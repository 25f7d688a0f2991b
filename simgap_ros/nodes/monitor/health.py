"""The monitor's health in a technician's terms: what is wrong, and what to do about it."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum

from simgap_ros.model.arm import Arm
from simgap_ros.monitoring.events import JointStatus, OpenAlarm, Status
from simgap_ros.report import phrases
from simgap_ros.report.conclusions import conclude_calibration, mass_of
from simgap_ros.report.parts import ALARMED_STATES
from simgap_ros.twin.result import Calibration

SILENT_AFTER = 2.0  # s; drivers publish at 30 Hz or more
_LOSS_SHOWN_FOR = 30.0  # s that a loss stays on display, so that someone can see it
_LOSS_THAT_MATTERS = 0.01  # of the samples between two checks; rows average over less
_DRIFT_THAT_MATTERS = 1.0  # N m; a sound sensor's offset moves by up to 0.6 between runs
_ALARMS_TOLD = 3  # the newest; `simgap status` lists them all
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


class HealthChecks:
    """Remembers the counts of the last run, so that an old loss does not warn for ever."""

    def __init__(self) -> None:
        self._samples = self._dropped = 0
        self._lost_at = -math.inf

    def run(
        self, status: Status, health: InputHealth, arm: Arm | None, calibration: Calibration | None
    ) -> list[Check]:
        joints = () if arm is None else arm.joint_names
        return [
            _input(health, self._is_losing(health)),
            _auditor(status, health),
            _calibrator(status, calibration),
            *(_joint(index, name, status, health) for index, name in enumerate(joints)),
        ]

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
        text = f"{topic} has been silent for {health.silence:.0f} s. Check the driver and network."
    elif losing:
        level = Level.WARN
        text = "Samples are being lost or are unusable. Check the network and this computer's load."
    elif warnings:
        level, text = Level.WARN, ""
    else:
        level, text = Level.OK, f"Receiving {topic} at {health.rate:.0f} Hz."
    return Check("Input", level, " ".join([text, *warnings]).strip(), values)


def _auditor(status: Status, health: InputHealth) -> Check:
    values = {
        "State": status.state,
        "Evidence": phrases.fixed(status.evidence, 1),
        "Threshold": phrases.fixed(status.threshold, 1),
        "Suspects": ", ".join(status.suspects) or "none",
        "Twin confirmed by motion": "yes" if status.confirmed else "no",
        "Smallest detectable payload change (kg)": phrases.significant(status.detectable_mass, 2),
        "Not visible in this motion": ", ".join(status.blind) or "none",
        "Open alarms": str(len(status.alarms)),
        "Tolerated": " ".join(map(phrases.sentence, status.tolerated)) or "nothing",
        "Notes": " ".join(status.notes) or "none",
    }
    doubts = [*map(_open_alarm, status.alarms[-_ALARMS_TOLD:]), *status.broken_assumptions]
    doubts += [text for text in status.warnings if text not in health.warnings]
    if status.provisional:
        doubts.append("The baseline was learnt at rest. Move the arm, and it is learnt again.")
    accepted = [f"Tolerated: {change}" for change in status.tolerated]
    told = map(phrases.sentence, [*doubts, *accepted])
    text = " ".join([f"{status.state.capitalize()}: {status.message}", *told])
    calm = status.state in ("watching", "suspect") and not is_alarmed(status)
    if status.state == "unexplained":
        level = Level.ERROR
    elif status.state != "waiting" and not health.flowing:
        level, text = Level.STALE, "No samples arrive, so the arm is not being watched. See Input."
    else:
        level = Level.OK if calm and not doubts else Level.WARN
    return Check("Auditor", level, text, values)


def _open_alarm(alarm: OpenAlarm) -> str:
    return f"Alarm {alarm.alarm_id} is open: {alarm.outcome or alarm.message} {alarm.advice}"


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
        return Level.WARN, (
            f"Friction has changed by {joint.wear:+.2f} N m since commissioning. "
            "Have the joint inspected, or accept that with `simgap acknowledge`."
        )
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
            f"The torque is offset by {joint.offset_drift:+.1f} N m. "
            "Look for a cable that pulls, and have the torque sensor's zero checked."
        )
    if abs(joint.friction_drift) > _DRIFT_THAT_MATTERS:
        return Level.WARN, (
            f"Friction has drifted by {joint.friction_drift:+.1f} N m. "
            "If it stays so once the arm is warm, have the joint inspected."
        )
    return Level.OK, f"{residual}."

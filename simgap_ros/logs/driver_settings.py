"""What a driver's topic names and its `robot_description` reveal about its signals."""

from __future__ import annotations

import math
from xml.etree import ElementTree

# Topics of type JointState whose effort is not the measured joint torque.
LOOK_ALIKES = {
    "desired_joint_states": "the commanded torque, which lacks gravity",
    "external_joint_torques": "the external torque, with the robot's own model subtracted",
}
SLOW_RATE = 50.0  # Hz; Franka's merged topic has 30, and the drivers' own have 100 or more


def topic_warnings(topic: str, rate: float, names: tuple[str, ...] = ()) -> list[str]:
    """`rate` is in Hz, 0 if unknown. `names` are the joints on the topic, if known."""
    last = topic.rsplit("/", 1)[-1]
    if last in LOOK_ALIKES:
        return [f"{topic} carries {LOOK_ALIKES[last]}. Use franka/joint_states."]
    franka = not names or any(stem in name for name in names for stem in ("fr3", "fer", "panda"))
    if 0.0 < rate < SLOW_RATE and franka and last == "joint_states":
        return [
            f"{topic} comes at only {rate:.0f} Hz. On a Franka that is the merged topic, which is "
            "stamped anew on a timer and repeats old values if the driver stalls. "
            "Use franka/joint_states (1 kHz) if you can."
        ]
    return []


def driver_warnings(description: str) -> list[str]:
    """What somebody must change in a URDF's `ros2_control` block."""
    plugins = [plugin.text or "" for plugin in _hardware(description, "plugin")]
    if plugins and all("GenericSystem" in plugin for plugin in plugins):
        return [
            "The driver runs on mock hardware, which measures no torque. "
            "Launch it with use_fake_hardware:=false."
        ]
    return []


def driver_notes(description: str) -> list[str]:
    """Settings in that block that are worth knowing. A stock KUKA has them, and is healthy."""
    settings = {
        setting.get("name"): (setting.text or "").strip().lower()
        for setting in _hardware(description, "param")
    }
    notes = []
    if settings.get("open_loop") in ("true", "1"):
        notes.append(
            "The driver's open_loop is true, so while it commands the arm it reports commanded "
            "positions in place of measured ones. Results are sharper with open_loop false."
        )
    if lag := _filter_lag(settings):
        notes.append(
            f"The driver low-passes the torque with a time constant of about {1e3 * lag:.0f} ms. "
            "That is measured and undone once the arm moves."
        )
    return notes


def _hardware(description: str, tag: str) -> list[ElementTree.Element]:
    try:
        return ElementTree.fromstring(description.lstrip()).findall(f"ros2_control/hardware//{tag}")
    except ElementTree.ParseError:
        return []


def _filter_lag(settings: dict[str | None, str]) -> float:
    try:
        if "measured_torque_tau" in settings:
            return float(settings["measured_torque_tau"])
        return 1.0 / (2.0 * math.pi * float(settings["measured_torque_cutoff_frequency"]))
    except (KeyError, ValueError, ZeroDivisionError):
        return 0.0

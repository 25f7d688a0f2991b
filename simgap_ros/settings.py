"""The loop's settings, declared once for the nodes, the command line and the docs."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from typing import Any

from simgap_ros.errors import InputError

# Those that may change while the monitor runs.
LIVE_SETTINGS = (
    "false_alarm_days",
    "smallest_mass",
    "smallest_torque",
    "grace_time",
    "auto_adopt",
    "expect",
    "longest_hold",
)


def _setting(default: Any, description: str, bounds: tuple[float, float] | None = None) -> Any:
    return field(default=default, metadata={"description": description, "bounds": bounds})


@dataclass(frozen=True)
class Settings:
    """What a user may tune. Each field's metadata holds its `description` and its `bounds`."""

    false_alarm_days: float = _setting(
        365.0, "Mean time between false alarms, in days of watching.", (1e-5, 1e6)
    )
    smallest_mass: float = _setting(
        0.015, "The smallest change of mass that matters, in kg.", (1e-4, 100.0)
    )
    smallest_torque: float = _setting(
        0.1, "The smallest sudden change of a joint's friction that matters, in N m.", (1e-3, 100.0)
    )
    commissioning_time: float = _setting(
        10.0, "Seconds of data to commission on when there is no baseline.", (0.5, 600.0)
    )
    collecting_time: float = _setting(
        3.0, "Seconds of motion or new poses to gather before a change is fitted.", (1.0, 120.0)
    )
    verifying_time: float = _setting(
        1.5,
        "Seconds of fresh motion on which a candidate is scored; the calibrator has as long "
        "to answer without delaying the result.",
        (0.5, 120.0),
    )
    grace_time: float = _setting(
        1.0, "Seconds by which a task's declaration may precede or follow the change.", (0.0, 60.0)
    )
    auto_adopt: bool = _setting(
        True, "Adopt a verified calibration at once; otherwise wait for the accept service."
    )
    mounted: str = _setting(
        "",
        "What the flange carries at commissioning beyond the model: 'bare', the path of a tool "
        "file, or empty to estimate it.",
    )
    history_megabytes: float = _setting(200.0, "Disk cap of the event history, in MB.", (1.0, 1e6))
    expect: str = _setting(
        "",
        "What is routine in this cell, and so reported without an alarm: 'parts', 'contact' or "
        "'parts,contact'.",
    )
    longest_hold: float = _setting(
        20.0, "Seconds within which an added load must go again to have been a part.", (1.0, 3600.0)
    )
    sensor_accuracy: float = _setting(
        0.03,
        "The share within which the torque sensors' gains are taken to be right. The assumed "
        "errors of the encoders and of the base's level scale with it: 0.25° and 1° by default.",
        (0.0, 0.5),
    )
    hose: bool = _setting(
        True,
        "A hose or cable may pull on the tool, so the mass's interval allows for one. Turn it off "
        "if nothing does.",
    )
    tcp: str = _setting(
        "",
        "Where the force sensor measures: a frame of the description, or x,y,z[,roll,pitch,yaw] "
        "from the flange, in m and rad. Empty is the flange.",
    )

    @property
    def routine(self) -> set[str]:
        return set(self.expect.lower().replace(",", " ").split())

    def __post_init__(self) -> None:
        if not self.routine <= {"parts", "contact"}:
            raise InputError(
                f"The setting expect is '{self.expect}'.",
                "Give 'parts', 'contact', 'parts,contact' or nothing.",
            )
        for setting in fields(self):
            bounds, value = setting.metadata["bounds"], getattr(self, setting.name)
            if bounds is not None and not bounds[0] <= value <= bounds[1]:
                raise InputError(
                    f"The setting {setting.name} is {value}.",
                    f"Give a value from {bounds[0]:g} to {bounds[1]:g}.",
                )

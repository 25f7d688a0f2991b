"""The measured flange load against a driver's configured one, and the figures for `set_load`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.errors import RefusedError
from simgap_ros.model import inertia
from simgap_ros.settings import Settings
from simgap_ros.tools.bodies import body, possible_tensor
from simgap_ros.twin.doubts import as_tool
from simgap_ros.twin.priors import accuracy_covariance
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.tool import Tool, same_load

# Franka's Hand is 17 g and 0.013 kg m apart in its description and in the robot's usual settings.
MASS_TOLERANCE = 0.04  # kg
MOMENT_TOLERANCE = 0.02  # kg m, which weighs 0.2 N m
_TOLERANCES = np.array([MASS_TOLERANCE, *[MOMENT_TOLERANCE] * 3])
FARTHEST_COM = 0.5  # m from the flange; beyond it, a light load is the error of two heavy ones
_SAY_MOUNTED = "Commission anew with `mounted` set to 'bare' or to a tool file."
_WEIGHT = ("mass", "com_x", "com_y", "com_z")


@dataclass(frozen=True)
class DriverLoad:
    """The request of `franka_msgs/srv/SetLoad`."""

    mass: float  # kg
    center_of_mass: tuple[float, ...]  # (3,) m, in the flange frame
    load_inertia: tuple[float, ...]  # (9,) kg m² about the centre of mass, column by column


def configured(mass: float, com: Sequence[float], entries: Sequence[float]) -> Array:
    """Ten parameters from a driver's `Inertia`; `entries` are ixx, iyy, izz, ixy, ixz and iyz."""
    return body(mass, com, entries)


def load_for_driver(calibration: Calibration, end_effector: Array) -> DriverLoad:
    """The flange load less the configured end effector, which the robot adds by itself."""
    if not np.isfinite(end_effector).all() or end_effector[0] < 0.0:
        raise RefusedError(
            "The driver's configured end effector is not a body.", "Check its settings in Desk."
        )
    if (doubt := _doubt(calibration) or _vagueness(calibration)) is not None:
        raise doubt
    if calibration.method == "commissioning" and not calibration.verified:
        raise RefusedError(
            "The load has not been verified on fresh data: it is the one from commissioning.",
            "What is mounted for good belongs in the end effector's settings in Desk.",
        )
    if not calibration.verified:
        raise RefusedError(
            "The load has not been verified on fresh data.",
            "Move the arm until the monitor has confirmed it.",
        )
    load = calibration.twin.flange_load - end_effector
    if (np.abs(load[:4]) <= _TOLERANCES).all():
        return DriverLoad(0.0, (0.0,) * 3, (0.0,) * 9)
    com = inertia.centre_of_mass(load)
    if load[0] <= 0.0 or np.linalg.norm(com) > FARTHEST_COM:
        raise RefusedError(
            f"The flange carries {_in_words(calibration.twin.flange_load)}, which is not the "
            f"configured end effector of {_in_words(end_effector)} plus any real load.",
            "Set the end effector in Desk to what is mounted; simgap tools export prints figures.",
        )
    tensor = possible_tensor(load)
    return DriverLoad(float(load[0]), tuple(com.tolist()), tuple(tensor.ravel("F").tolist()))


def compare_load(
    calibration: Calibration, total: Array, settings: Settings | None = None
) -> str | None:
    """A warning if the driver's configured total is not what the flange carries.

    There is none while the flange load itself is in doubt.
    """
    settings, weighed = settings or Settings(), as_tool(calibration)
    measured = weighed.parameters
    if _doubt(calibration) is not None or (np.abs(measured - total)[:4] <= _TOLERANCES).all():
        return None
    inaccuracy = accuracy_covariance(
        calibration.twin.payload, settings.sensor_accuracy, weighed.scale_doubt
    )
    if same_load(weighed, Tool("", total, inaccuracy), settings.smallest_mass, regrasped=False):
        return None
    return (
        f"The driver is configured for {_in_words(total)}, but the flange carries "
        f"{_in_words(measured)}. Correct the end effector in Desk, or call simgap set-load."
    )


def _doubt(calibration: Calibration) -> RefusedError | None:
    arm, baseline = calibration.twin.arm, calibration.twin.baseline
    if arm.flange_guessed:
        return RefusedError(
            f"The flange is only a guess ('{arm.flange_name}'), so the load may be in the wrong "
            "frame.",
            "Name the frame at the tool flange with the parameter flange, or with --flange.",
        )
    if baseline is None or baseline.mounted_origin == "unknown":
        return RefusedError(
            "What was mounted at commissioning is unknown, so only changes of the load are known.",
            _SAY_MOUNTED,
        )
    if calibration.flagged:
        why = " ".join(calibration.doubts) or "The data do not show that it is on the flange."
        return RefusedError(
            f"The payload is flagged. {why}",
            calibration.next_step or "Move all joints, and recalibrate.",
        )
    return None


def _vagueness(calibration: Calibration) -> RefusedError | None:
    baseline, load = calibration.twin.baseline, calibration.flange_load
    hidden = [name for name in _WEIGHT if name in load.undetermined]
    if not hidden or abs(load.apparent_mass) <= MASS_TOLERANCE:  # nothing has no centre
        return None
    if baseline is not None and baseline.mounted_origin == "estimated":
        return RefusedError(
            f"The load's {', '.join(hidden)} would rest on a rough estimate of what was mounted.",
            _SAY_MOUNTED,
        )
    return RefusedError(
        f"The motion so far has not shown the load's {', '.join(hidden)}.",
        "Turn the wrist through different orientations, and recalibrate.",
    )


def _in_words(load: Array) -> str:
    if abs(load[0]) < MASS_TOLERANCE:
        return f"{round(load[0], 3) + 0.0:.3f} kg"
    x, y, z = np.round(1e3 * inertia.centre_of_mass(load)).astype(int)
    return f"{load[0]:.3f} kg at ({x}, {y}, {z}) mm"

"""Times, inertias and the loop's events, status and calibrations as ROS messages."""

from __future__ import annotations

import math
import struct
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import KeyValue
from geometry_msgs.msg import Inertia, Vector3, WrenchStamped
from rclpy.serialization import serialize_message
from std_msgs.msg import Header

from simgap_ros import msg
from simgap_ros.arrays import Array
from simgap_ros.model import inertia
from simgap_ros.model.inertia import TENSOR_NAMES
from simgap_ros.model.layout import JOINT_TERMS
from simgap_ros.monitoring.events import Event, OpenAlarm, Status
from simgap_ros.signals.raw import NANOSECONDS
from simgap_ros.twin.result import Calibration, Load
from simgap_ros.twin.summary import COMPONENTS
from simgap_ros.twin.twin import Twin

_TENSOR = dict(zip(TENSOR_NAMES, zip(*inertia.TENSOR_ENTRIES, strict=True), strict=True))
_LAST_MOMENT = (2**31 - 1) * NANOSECONDS  # a stamp's seconds are an int32
_ENCAPSULATION = 4  # bytes before a serialised message's first field


def stamp(seconds: float, epoch: int = 0) -> Time:
    """`seconds` after `epoch`, which is in ns, since a float cannot hold a date to the ns."""
    sec, nanosec = _stamp_fields(seconds, epoch)
    return Time(sec=sec, nanosec=nanosec)


def _stamp_fields(seconds: float, epoch: int) -> tuple[int, int]:
    return divmod(min(max(epoch + round(seconds * NANOSECONDS), 0), _LAST_MOMENT), NANOSECONDS)


class SerialisedWrench:
    """A `WrenchStamped` that is serialised once and then overwritten, for a publisher at 100 Hz."""

    def __init__(self, frame: str) -> None:
        message = WrenchStamped(header=Header(frame_id=frame))
        message.wrench.force.x = math.pi  # shows where the six values begin
        self._bytes = bytearray(serialize_message(message))
        self._values = self._bytes.index(struct.pack("d", math.pi))

    def of(self, seconds: float, epoch: int, wrench: Sequence[float]) -> bytes:
        struct.pack_into("iI", self._bytes, _ENCAPSULATION, *_stamp_fields(seconds, epoch))
        struct.pack_into("6d", self._bytes, self._values, *wrench)
        return bytes(self._bytes)


def inertia_message(body: Array) -> Inertia:
    """Ten inertial parameters as mass, centre of mass and the tensor about that centre."""
    x, y, z = map(float, inertia.centre_of_mass(body))
    tensor = inertia.central_tensor(body)
    entries = {name: float(tensor[index]) for name, index in _TENSOR.items()}
    return Inertia(m=float(body[0]), com=Vector3(x=x, y=y, z=z), **entries)


def inertia_parameters(message: Any) -> Array:
    """The inverse of `inertia_message`."""
    tensor = np.zeros((3, 3))
    for name, index in _TENSOR.items():
        tensor[index] = tensor[index[::-1]] = getattr(message, name)
    return inertia.parameters(message.m, (message.com.x, message.com.y, message.com.z), tensor)


def status_message(header: Header, status: Status, joint_names: tuple[str, ...]) -> msg.Status:
    """All but the calibration's id, the figures of the input, and `extra`."""
    return msg.Status(
        header=header,
        state=status.state,
        message=status.message,
        time=float(status.time),
        evidence=float(status.evidence),
        threshold=float(status.threshold),
        suspects=list(status.suspects),
        confirmed=bool(status.confirmed),
        detectable_mass=float(status.detectable_mass),
        groups=list(status.detectable),
        detectable=[float(size) for size in status.detectable.values()],
        blind=list(status.blind),
        broken_assumptions=list(status.broken_assumptions),
        calibrator=status.calibrator,
        joints=[
            msg.JointStatus(
                name=name,
                residual_rms=float(joint.residual_rms),
                noise=float(joint.noise),
                whiteness=float(joint.whiteness),
                offset_drift=float(joint.offset_drift),
                friction_drift=float(joint.friction_drift),
                extra=pairs({"wear": f"{joint.wear:.4g}", "worn": bool(joint.worn)}),
            )
            for name, joint in zip(joint_names, status.joints, strict=False)
        ],
        warnings=[*status.warnings, *status.notes],
    )


def open_alarms_message(header: Header, alarms: Sequence[OpenAlarm]) -> msg.OpenAlarms:
    entries = [{**vars(alarm), "raised": stamp(alarm.raised)} for alarm in alarms]
    return msg.OpenAlarms(header=header, alarms=[msg.OpenAlarm(**entry) for entry in entries])


def alarm_message(header: Header, event: Event, identifier: int, threshold: float) -> msg.Alarm:
    return msg.Alarm(
        header=header,
        calibration_id=identifier,
        time=float(event.time),
        onset=_or_nan(event.onset),
        suspects=list(event.suspects),
        evidence=_or_nan(event.evidence),
        threshold=float(threshold),
        message=event.message,
        extra=pairs(event.extra()),
    )


def event_message(header: Header, event: Event, identifier: int) -> msg.Event:
    message = msg.Event(
        header=header,
        calibration_id=identifier,
        time=float(event.time),
        kind=event.kind,
        message=event.message,
        onset=_or_nan(event.onset),
        suspects=list(event.suspects),
        evidence=_or_nan(event.evidence),
        extra=pairs(event.extra()),
    )
    if event.calibration is not None:
        message.has_calibration = True
        _fill_in(message, event.calibration)
    return message


def parameters_message(
    header: Header, calibration: Calibration, confirmed: bool
) -> msg.InertialParameters:
    twin = calibration.twin
    message = msg.InertialParameters(
        header=header,
        method=calibration.method,
        links=[_link(twin, index) for index in range(twin.arm.joints)],
        joints=[_joint(twin, index) for index in range(twin.arm.joints)],
        verified=bool(calibration.verified),
        confirmed=bool(confirmed),
        notes=list(calibration.notes),
        next_step=calibration.next_step,
    )
    _fill_in(message, calibration)
    return message


def leakage_message(header: Header, calibration: Calibration) -> msg.Leakage:
    intervals = {name: _interval(name, *ends) for name, ends in calibration.leakage.items()}
    return msg.Leakage(
        header=header,
        calibration_id=calibration.identifier,
        payload_mass=intervals["payload_mass"],
        intervals=list(intervals.values()),
    )


def _fill_in(message: msg.Event | msg.InertialParameters, calibration: Calibration) -> None:
    """The fields that events and inertial parameters share."""
    message.calibration_id = calibration.identifier
    message.support = list(calibration.twin.support)
    message.ties = [
        msg.Tie(support=list(tie.support), payload_mass=float(tie.payload_mass))
        for tie in calibration.ties
    ]
    message.flagged = bool(calibration.flagged)
    message.payload = _load(calibration.payload)
    message.flange_load = _load(calibration.flange_load)
    message.tool = calibration.tool


def load_inertia(load: Load, mass: float) -> Inertia:
    """The JSON's centre and tensor, which need not be the raw parameters'; `mass` in kg."""
    x, y, z = map(float, load.com)
    entries = zip(TENSOR_NAMES, map(float, load.inertia), strict=True)
    return Inertia(m=float(mass), com=Vector3(x=x, y=y, z=z), **dict(entries))


def _load(load: Load) -> msg.Load:
    ends = np.vstack([load.mass_interval, load.com_interval, load.inertia_interval])
    return msg.Load(
        inertia=load_inertia(load, load.mass),
        confidence=[_interval(name, *pair) for name, pair in zip(COMPONENTS, ends, strict=True)],
        undetermined=list(load.undetermined),
        extra=pairs(
            {
                "apparent_mass": float(load.apparent_mass),
                "apparent_mass_interval": ",".join(map(str, load.apparent_mass_interval)),
            }
        ),
    )


def _link(twin: Twin, index: int) -> msg.LinkParameters:
    link, columns = twin.arm.links[index], twin.arm.layout.link(index)
    body = inertia.transform(twin.coefficients[columns], np.linalg.inv(link.body_pose))
    return msg.LinkParameters(
        name=link.name,
        group=f"link{index + 1}",
        inertia=inertia_message(body),
        mass_change=float(twin.change[columns][0]),
    )


def _joint(twin: Twin, index: int) -> msg.JointParameters:
    layout = twin.arm.layout
    columns = {term: layout.term(term)[index] for term in JOINT_TERMS}
    if layout.has_armature:
        columns["armature"] = layout.armature.start + index
    return msg.JointParameters(
        name=twin.arm.joint_names[index],
        group=f"joint{index + 1}",
        terms=list(columns),
        values=twin.coefficients[list(columns.values())].tolist(),
        changes=twin.change[list(columns.values())].tolist(),
    )


def _interval(name: str, low: float, high: float) -> msg.Interval:
    return msg.Interval(name=name, low=float(low), high=float(high))


def pairs(details: Mapping[str, object]) -> list[KeyValue]:
    """For an `extra`. Truth values are `true` and `false`."""
    texts = (
        str(each).lower() if isinstance(each, bool) else str(each) for each in details.values()
    )
    return [KeyValue(key=key, value=text) for key, text in zip(details, texts, strict=True)]


def _or_nan(value: float | None) -> float:
    return math.nan if value is None else float(value)

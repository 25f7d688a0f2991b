"""Calibrations and runs whose every figure the tests know."""

from dataclasses import replace

import numpy as np

from simgap_ros.model import inertia
from simgap_ros.model.load import load_arm
from simgap_ros.monitoring.events import Event, Part, TracePoint
from simgap_ros.report.record import RunRecord
from simgap_ros.settings import Settings
from simgap_ros.twin.summary import summarise
from simgap_ros.twin.twin import Twin

ARM = load_arm("fr3")
TOOL = inertia.parameters(0.8, (0.02, -0.015, 0.06), np.diag([1.5e-3, 1.5e-3, 0.8e-3]))


def with_tool(body=TOOL, mass_deviation=0.002, arm=ARM, **fields):
    """A calibration that is uncertain of nothing but how much of the tool there is."""
    change = np.zeros(arm.layout.size)
    change[arm.layout.link(-1)] = arm.flange_to_link @ body
    covariance = np.outer(change, change) * (mass_deviation / body[0]) ** 2
    support = (arm.layout.last_link,)
    twin, exact = Twin(arm, None, change, support), Settings(sensor_accuracy=0.0)
    return summarise(twin, covariance, settings=exact, selected=support, **fields)


def unchanged(**fields):
    return summarise(Twin.unchanged(ARM), **fields)


def trace(start, end, residual=0.1, evidence=0.0, period=0.05):
    position, residuals = np.zeros(ARM.joints), np.full(ARM.joints, residual)
    return [
        TracePoint(time, position, residuals, evidence) for time in np.arange(start, end, period)
    ]


def tool_change(message="A tool."):
    """Quiet, then a residual of 3 N m from 10 s on, which a calibration ends at 16 s."""
    points = trace(0, 9.99) + trace(10, 16.01, 3.0, 500.0) + trace(16.05, 20, 0.2)
    events = [
        Event(10.2, "alarm", message, onset=10.0, suspects=("link7",)),
        Event(16.02, "calibration", message, onset=10.0, calibration=with_tool()),
    ]
    return points, events


def cell_work(cycles):
    """In each 12 s, a part that is 10 g heavier than the last, and then a press of 20 N."""
    points, events = [], []
    for cycle in range(cycles):
        start, mass = 12.0 * cycle, 0.3 + 0.01 * cycle
        for point in trace(start, start + 11.99):
            held, pressed = 2 <= point.time - start < 5, 8 <= point.time - start < 9
            figures = {"payload_mass": mass * held, "payload_mass_sd": 0.01}
            points.append(replace(point, wrench=20.0 * pressed * np.eye(6)[2], **figures))
        part = Part(start + 5, mass, (mass - 0.02, mass + 0.02), (0.0, 0.0, 0.1))
        events += [
            Event(start + 5.4, "carry", "A part.", onset=start + 2, part=part),
            Event(start + 8.1, "alarm", "It left.", onset=start + 8, alarm_id=cycle),
            Event(start + 9.4, "contact", "A touch.", start + 8, closes=(cycle,), peak_force=20.0),
        ]
    return points, events


def recorded(points, events):
    record = RunRecord()
    record.add(points, events)
    return record

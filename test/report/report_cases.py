"""Calibrations and runs whose every figure the tests know."""

import numpy as np

from simgap_ros.model import inertia
from simgap_ros.model.load import load_arm
from simgap_ros.monitoring.events import Event, TracePoint
from simgap_ros.report.record import RunRecord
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
    return summarise(Twin(arm, None, change, support), covariance, selected=support, **fields)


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


def recorded(points, events):
    record = RunRecord()
    record.add(points, events)
    return record

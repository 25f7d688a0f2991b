"""Faults added to the public Panda and Med 7 logs, on every joint in turn."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from benchmarks.validation.common import EITHER, findings, name, print_table
from rigs.real_logs import LONG_LOGS, read
from simgap_ros.findings.finding import TIMING_KINDS
from simgap_ros.model.arm import Arm
from simgap_ros.signals.samples import Samples
from simgap_ros.simulation.faults import Fault, corrupt

_FAULTS = {
    "30 ms delay": ("delay", 0.03),
    "100 ms lag": ("lag", 0.1),
    "20 % gain error": ("sensor_gain", 20.0),
    "1 N m bias": ("sensor_bias", 1.0),
    "clipping at 80 %": ("saturation", 0.8),
    "1 N m drift": ("thermal_drift", 1.0),
}


def run(logs: Path) -> None:
    for title, source in LONG_LOGS.items():
        arm, samples = read(logs, *source)
        parts = samples, samples[: len(samples) // 2], samples[len(samples) // 2 :]
        own = {(name(each), each.joint) for part in parts for each in findings(arm, part)}
        print(f"{title}, which by itself or in a half has {sorted(own) or 'no finding'}:\n")
        print_table(
            ["Added", "Named on joints", "Other names"],
            ([label, *_outcomes(arm, samples, own, *fault)] for label, fault in _FAULTS.items()),
        )


def _outcomes(
    arm: Arm, samples: Samples, own: set[tuple[str, int | None]], kind: str, size: float
) -> tuple[str, str]:
    """What the log names by itself is no other name."""
    right, others, joints = [], [], range(1, arm.joints + 1)
    for joint in (*joints, None) if kind in TIMING_KINDS else joints:
        peak = np.abs(samples.torque[:, (joint or 1) - 1]).max()
        fault = Fault(kind, joint, size * peak if kind == "saturation" else size)
        named = {(name(each), each.joint) for each in findings(arm, corrupt(samples, fault))}
        where = str(joint or "all")
        if (kind, joint) in named:
            right.append(where)
        elif kind in TIMING_KINDS and (EITHER, joint) in named:
            right.append(f"({where})")
        wrong = named - own - {(kind, joint), (EITHER if kind in TIMING_KINDS else kind, joint)}
        others += [f"{where}: {other} on {at or 'all'}" for other, at in sorted(wrong, key=str)]
    return ", ".join(right), "; ".join(others)

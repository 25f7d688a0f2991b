"""Commission on recorded logs, for the command and the API alike."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from simgap_ros.arrays import Array
from simgap_ros.calibration.commissioning.baseline import commission
from simgap_ros.calibration.sapc.screening import steady_rows
from simgap_ros.logs.loading import load_rows
from simgap_ros.logs.log import Log
from simgap_ros.model.arm import Arm
from simgap_ros.settings import Settings
from simgap_ros.signals.rows import Rows
from simgap_ros.twin.twin import Baseline, Twin


class Commissioned(NamedTuple):
    baseline: Baseline
    rows: Rows  # that it was fitted on
    warnings: tuple[str, ...]


def commission_on_logs(
    arm: Arm,
    logs: Sequence[Log],
    settings: Settings,
    mounted: Array | None,
    progress: Callable[[float], None] | None = None,
) -> Commissioned:
    """Contacts are left out. A change of load raises `SignalError`, which says where to cut."""
    rows, conditioning, warnings = load_rows(logs, arm, progress=progress)
    rows, left_out = steady_rows(Twin.unchanged(arm), rows, settings)
    baseline = commission(arm, rows, conditioning, settings, mounted)
    digests = tuple(log.digest for log in logs)
    baseline = replace(baseline, notes=(*baseline.notes, *left_out), fitted_on=digests)
    return Commissioned(baseline, rows, (*arm.warnings, *warnings))

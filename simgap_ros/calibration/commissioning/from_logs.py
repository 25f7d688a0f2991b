"""Commission on recorded logs, for the command and the API alike."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from simgap_ros.arrays import Array
from simgap_ros.calibration.commissioning.baseline import commission, swinging_at_rest
from simgap_ros.calibration.commissioning.single_load import steady_rows
from simgap_ros.logs.loading import load_rows
from simgap_ros.logs.log import Log
from simgap_ros.model.arm import Arm
from simgap_ros.settings import Settings
from simgap_ros.signals.rows import ROW_PERIOD, Rows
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
    touched = swinging_at_rest(arm, rows)  # first, since these may be most of the log
    rows, left_out = steady_rows(Twin.unchanged(arm), rows[~touched], settings)
    if touched.any():
        left_out = (
            f"{touched.sum() * ROW_PERIOD:.1f} s of touches at rest are left out.",
            *left_out,
        )
    baseline = commission(arm, rows, conditioning, settings, mounted)
    digests = tuple(log.digest for log in logs)
    baseline = replace(baseline, notes=(*baseline.notes, *left_out), fitted_on=digests)
    return Commissioned(baseline, rows, (*arm.warnings, *warnings))

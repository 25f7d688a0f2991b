"""From the first samples of a run to a twin that can be watched."""

from __future__ import annotations

from dataclasses import dataclass, replace

from simgap_ros.arrays import Array
from simgap_ros.calibration.commissioning.baseline import commission
from simgap_ros.calibration.sapc.screening import steady_rows
from simgap_ros.errors import SignalError
from simgap_ros.model.arm import Arm
from simgap_ros.monitoring.opening import too_sparse
from simgap_ros.noise.process import Step
from simgap_ros.settings import Settings
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.rows import join_rows
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.summary import summarise
from simgap_ros.twin.twin import Twin


@dataclass(frozen=True, eq=False)
class FirstTwin:
    calibration: Calibration
    message: str
    touched: bool  # the steps hold touches, which are still to be reported


@dataclass(frozen=True, eq=False)
class Mounted:
    """What the flange carries beyond the model, as far as anybody knows."""

    parameters: Array | None = None
    known_from: Twin | None = None  # the twin that says so, rather than the user
    until: float = float("inf")  # s; after a pause or a gap, that twin vouches for nothing

    @classmethod
    def on(cls, twin: Twin, until: float) -> Mounted:
        return cls(twin.flange_load - twin.arm.tool_in_model, twin, until)


def commission_steps(
    arm: Arm, steps: list[Step], conditioning: Conditioning, settings: Settings, mounted: Mounted
) -> FirstTwin | None:
    """None if the load changed meanwhile, which one baseline must not average."""
    if not steps:
        raise too_sparse()
    rows = join_rows([step.row for step in steps])
    mounted = mounted if rows.time[-1] <= mounted.until else Mounted()
    try:
        steady, _ = steady_rows(Twin.unchanged(arm), rows, settings)
    except SignalError:
        return None
    baseline = commission(arm, steady, conditioning, settings, mounted.parameters)
    if mounted.known_from is not None and mounted.known_from.baseline is not None:
        unknown = mounted.known_from.baseline.mounted_origin == "unknown"
        baseline = replace(baseline, mounted_origin="unknown" if unknown else "estimated")
    return FirstTwin(
        summarise(Twin.unchanged(arm, baseline), method="commissioning"),
        " ".join((f"Commissioned on {baseline.duration:.0f} s.", *baseline.notes)),
        len(steady) < len(rows),
    )

"""Commission a stream for the monitor: on its first rows, on poses, or again once it moves."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.calibration.by_hand.choice import Usable, usable
from simgap_ros.calibration.by_hand.collector import PoseCollector
from simgap_ros.calibration.commissioning.baseline import commission_on
from simgap_ros.calibration.commissioning.mounted import Carried, weighed
from simgap_ros.calibration.commissioning.scale import Scale
from simgap_ros.calibration.errors import GuidedError, LoadChangedError
from simgap_ros.errors import FitError, SignalError
from simgap_ros.model.arm import Arm
from simgap_ros.settings import Settings
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.rows import ROW_PERIOD, Rows, no_rows
from simgap_ros.twin.doubts import inherit_doubts
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.summary import summarise
from simgap_ros.twin.twin import ENOUGH_MOTION, Twin

_LONGEST_RELEARNING = 30.0  # s of motion; the tracker keeps not much more


@dataclass(frozen=True, eq=False)
class FirstTwin:
    calibration: Calibration
    message: str
    touched: bool  # the steps hold touches, which are still to be reported


@dataclass(frozen=True, eq=False)
class Mounted:
    """What is known of the flange's load, beyond the model."""

    parameters: Array | Carried | None = None  # the owner's word, or an earlier finding
    earlier: Twin | None = None  # to weigh it against, at a new commissioning


def commission_rows(
    arm: Arm,
    rows: Rows,
    conditioning: Conditioning,
    settings: Settings,
    mounted: Mounted,
) -> FirstTwin | None:
    """None if the load changed meanwhile. Raises `GuidedError` while a hand leads the arm."""
    data = usable(arm, rows)
    if data.poses:
        raise GuidedError("The arm is being guided from pose to pose.", "Let go in each.")
    try:
        return _commission(arm, data, conditioning, settings, mounted)
    except LoadChangedError:
        return None


def learn_again(
    adopted: Calibration,
    free: Rows,
    conditioning: Conditioning,
    settings: Settings,
    mounted: Mounted | None,
) -> FirstTwin | None:
    """The adopted twin on a baseline from these rows, once they hold enough motion.

    `mounted` replaces what the old baseline says, if the load may have been swapped since.
    """
    twin, needed = adopted.twin, max(settings.commissioning_time, Settings.commissioning_time)
    moving = np.cumsum(free.moving[::-1]) * ROW_PERIOD
    if moving[-1] < min(needed, _LONGEST_RELEARNING):
        return None
    rows = free[-int(np.searchsorted(moving, needed)) - 1 :]
    old = twin.baseline
    assert old is not None
    as_before = Mounted()
    if old.mounted_origin == "declared" or old.mounted_doubt is not None:
        as_before = Mounted(Carried(old.mounted, old.mounted_origin, old.mounted_doubt))
    rows = replace(rows, torque=rows.residual(twin.change))
    try:
        data = usable(twin.arm, rows, poses=())
        if data.rows.motion_time < ENOUGH_MOTION:
            return None
        first = _commission(twin.arm, data, conditioning, settings, mounted or as_before)
    except (SignalError, FitError):
        return None
    calibration = first.calibration
    if twin.change.any():
        changed = replace(twin, baseline=calibration.twin.baseline)
        calibration = summarise(changed, adopted.covariance, settings, method="commissioning")
        calibration = inherit_doubts(calibration, adopted)
    return FirstTwin(
        calibration, f"The arm has moved, so it is learnt again. {first.message}", False
    )


def commission_poses(
    arm: Arm, collector: PoseCollector, settings: Settings, mounted: Mounted
) -> FirstTwin:
    data = Usable(no_rows(arm.joints), collector.poses)
    return _commission(arm, data, collector.conditioning, settings, mounted)


def _commission(
    arm: Arm, data: Usable, conditioning: Conditioning, settings: Settings, mounted: Mounted
) -> FirstTwin:
    known, scale, earlier = mounted.parameters, None, mounted.earlier
    if earlier is not None and earlier.baseline is not None:
        assert not isinstance(known, Carried)
        known = weighed(earlier, known, data, conditioning, settings)
        settled = earlier.baseline.conditioning.torque_scale
        if settled != 1.0 and known.origin != "unknown":  # the sensors read as they did
            scale = Scale(conditioning.torque_scale / settled, earlier.scale_doubt)
    found = commission_on(arm, data, conditioning, settings, known, scale)
    baseline = found.baseline
    basis = "still poses" if data.poses else f"{baseline.duration:.0f} s"
    return FirstTwin(
        summarise(Twin.unchanged(arm, baseline), None, settings, method="commissioning"),
        " ".join((f"Commissioned on {basis}.", *baseline.notes)),
        not data.poses and (len(found.rows) < len(data.rows) or bool(data.notes)),
    )

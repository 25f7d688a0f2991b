"""The drives and their controller, as functions."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from simgap_ros.api.baseline import Baseline, unchanged
from simgap_ros.api.data import Data, logs_of, warn
from simgap_ros.drives.identify import identify
from simgap_ros.drives.parameters import Known
from simgap_ros.drives.result import DrivenTwin
from simgap_ros.model.arm import Arm


def identify_drives(
    against: Baseline | Arm,
    data: Data,
    *,
    stiffness: ArrayLike | None = None,
    damping: ArrayLike | None = None,
    delay: float | None = None,
    feedforward: bool | None = None,
) -> DrivenTwin:
    """Identify the drives from logs with targets. `export`, `randomize` and `validate` take it."""
    twin = unchanged(against)
    gains = [None if each is None else np.asarray(each, float) for each in (stiffness, damping)]
    known = Known(gains[0], gains[1], delay, feedforward)
    found = identify(twin.arm, logs_of(data), twin.baseline, known).twin
    warn(found.warnings)
    return found

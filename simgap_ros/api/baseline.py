"""A baseline that carries its arm, so that it cannot be used with another."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from simgap_ros import outputs
from simgap_ros.model.arm import Arm
from simgap_ros.outputs.kinds import BASELINE
from simgap_ros.store import files
from simgap_ros.twin import twin


@dataclass(frozen=True, eq=False)
class Baseline:
    """One arm as it was commissioned."""

    arm: Arm = field(repr=False)
    fit: twin.Baseline = field(repr=False)

    @property
    def notes(self) -> tuple[str, ...]:
        """How the arm differs from its model, and what motion would improve the baseline."""
        return self.fit.notes


def save_baseline(path: str | Path, baseline: Baseline, *, force: bool = False) -> None:
    """Write the file that `load_baseline` and the commands' `--baseline` read.

    It replaces an earlier baseline, and with `force` any file but the arm's model.
    """
    with outputs.transaction([baseline.arm.source.path], force):
        outputs.claim(path, BASELINE)
        files.save_baseline(path, baseline.arm, baseline.fit)


def load_baseline(path: str | Path, arm: Arm) -> Baseline:
    """From a baseline file, a calibration or a state folder that was made for this arm."""
    return Baseline(arm, files.load_baseline(path, arm))


def unchanged(start: Arm | Baseline) -> twin.Twin:
    if isinstance(start, Baseline):
        return twin.Twin.unchanged(start.arm, start.fit)
    return twin.Twin.unchanged(start)

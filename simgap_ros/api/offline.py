"""The commands that work on whole logs and finished twins, as functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from simgap_ros.api.baseline import Baseline, unchanged
from simgap_ros.api.data import Data, logs_of, warn
from simgap_ros.calibration import edits
from simgap_ros.calibration import weigh as weighing
from simgap_ros.calibration.by_hand.choice import load_usable
from simgap_ros.calibration.commissioning.baseline import commission_on_logs
from simgap_ros.calibration.edits import Edited, edit_calibration
from simgap_ros.calibration.sapc import calibrate as sapc
from simgap_ros.drives.result import DrivenTwin
from simgap_ros.errors import InputError
from simgap_ros.model.arm import Arm
from simgap_ros.settings import Settings
from simgap_ros.tools.file import resolve_mounted
from simgap_ros.transfer import draws
from simgap_ros.transfer import randomize as models
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.tool import Tool
from simgap_ros.validation import validate as validation
from simgap_ros.validation.result import Validation


def commission(
    arm: Arm,
    data: Data,
    *,
    settings: Settings | None = None,
    reference: tuple[Data, float] | None = None,
) -> Baseline:
    """Learn the arm's baseline and noise from logs of motion or still poses, with one load.

    A `reference` settles the torques' scale: a log, and the kg more that the flange carries in it.
    """
    settings = settings or Settings()
    mounted = resolve_mounted(settings.mounted)
    known = reference and (logs_of(reference[0]), reference[1])
    baseline, _, warnings = commission_on_logs(arm, logs_of(data), settings, mounted, None, known)
    warn(warnings)
    return Baseline(arm, baseline)


def calibrate(
    against: Baseline | Arm, data: Data, *, settings: Settings | None = None
) -> Calibration:
    """Find what differs from a baseline, or an arm's model, in logs that carry one load."""
    found, warnings = _fitted(sapc.calibrate_usable, against, data, settings)
    warn(warnings)
    return found


def weigh(against: Baseline | Arm, data: Data, *, settings: Settings | None = None) -> Calibration:
    """Weigh the flange load, on the word that nothing else differs from a baseline or a model."""
    found, warnings = _fitted(weighing.weigh_usable, against, data, settings)
    warn([*warnings, *weighing.contradictions_in(found.notes)])
    return found


def _fitted(
    fit: Callable[..., Calibration], against: Baseline | Arm, data: Data, settings: Settings | None
) -> tuple[Calibration, list[str]]:
    twin, logs = unchanged(against), logs_of(data)
    expected = None if twin.baseline is None else twin.baseline.conditioning
    usable, _, warnings = load_usable(logs, twin.arm, expected)
    found = replace(
        fit(twin, usable, settings or Settings()), fitted_on=tuple(log.digest for log in logs)
    )
    return found, [*twin.arm.warnings, *warnings]


def edit(
    calibration: Calibration,
    *,
    clear: Sequence[str] = (),
    remove_tool: Tool | None = None,
    add_tool: Tool | None = None,
) -> Edited:
    """Clear groups, take a known tool off and put one on, and say whether that is certified."""
    twin = calibration.twin
    steps = [edits.clear(twin, group) for group in ([clear] if isinstance(clear, str) else clear)]
    if remove_tool is not None:
        steps.append(edits.remove_tool(twin.arm, remove_tool.parameters))
    if add_tool is not None:
        steps.append(edits.add_tool(twin.arm, add_tool.parameters))
    if not steps:
        raise InputError("No edit is given.", "Pass clear, remove_tool or add_tool.")
    return edit_calibration(calibration, steps)


def draw_twins(
    calibration: Calibration | DrivenTwin, count: int, seed: int = 0
) -> list[draws.DrawnTwin]:
    """Physically valid twins, spread as widely as the calibration is uncertain."""
    return draws.draw_twins(calibration, count, seed)


def randomize(
    calibration: Calibration | DrivenTwin,
    folder: str | Path,
    count: int,
    into: str | Path | None = None,
    seed: int = 0,
    *,
    force: bool = False,
) -> tuple[Path, ...]:
    """Write drawn twins into copies of the model `into`; by default, of the twin's own MJCF."""
    written = models.randomize(calibration, folder, count, into, seed, force=force)
    warn(written.warnings)
    return written.files


def validate(
    twin: DrivenTwin | Calibration | Baseline | Arm,
    data: Data,
    *,
    tolerance_nm: float | None = None,
    tolerance_mm: float | None = None,
    expect: str = "",
) -> Validation:
    """Judge a twin or an arm's own model by its RMS torque and flange errors on logs."""
    links = twin.calibration if isinstance(twin, DrivenTwin) else twin
    plain = links.twin if isinstance(links, Calibration) else unchanged(links)
    fitted_on = links.fitted_on if isinstance(links, Calibration) else ()
    judged = twin if isinstance(twin, DrivenTwin) else plain
    logs = logs_of(data)
    return validation.validate(judged, logs, tolerance_nm, tolerance_mm, fitted_on, expect=expect)

"""report.html: one file that needs no network and holds no script."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
from markupsafe import Markup, escape

from simgap_ros import __version__, outputs
from simgap_ros.model.arm import Arm
from simgap_ros.monitoring.events import Status
from simgap_ros.outputs.kinds import report
from simgap_ros.report import charts, conclusions, phrases, residual_section
from simgap_ros.report.record import RunRecord
from simgap_ros.report.run_section import run_section
from simgap_ros.report.summary import routine_of, summarise_run
from simgap_ros.report.twin_section import arm_section, payload_section
from simgap_ros.signals.rows import Rows
from simgap_ros.twin.result import Calibration

if TYPE_CHECKING:
    from simgap_ros.trend.survey import Trend
    from simgap_ros.validation.result import Validation

_COMMAND = re.compile(r"`([\w ./:=-]+)`")


def write_calibration_report(
    path: Path | str,
    calibration: Calibration,
    rows: Rows | None = None,
    *,
    sources: Sequence[object] = (),
    warnings: Sequence[str] = (),
    certified: bool | None = None,
    edits: Sequence[str] = (),
) -> None:
    """The report of one calibration, fitted on `rows`; or, with `certified`, of `edits`."""
    arm, held_out = calibration.twin.arm, None
    if certified is not None:
        conclusion = conclusions.conclude_edit(calibration, certified)
    else:
        conclusion = conclusions.conclude_calibration(calibration)
        held_out = _held_out(calibration)
    _write(
        path,
        "calibration.html",
        kind="Calibration" if certified is None else "Edit",
        conclusion=conclusion,
        edits=edits,
        held_out=held_out,
        fitted=residual_section.fitted_charts(calibration, rows) if rows else [],
        **_about(arm, sources, warnings),
        **_twin(arm, calibration),
    )


def write_run_report(
    path: Path | str,
    arm: Arm,
    record: RunRecord,
    calibration: Calibration | None,
    *,
    status: Status,
    sources: Sequence[object] = (),
    warnings: Sequence[str] = (),
) -> None:
    """The report of a replay or a live run, with the twin and the status that it ended on."""
    summary = summarise_run(record, calibration, status, warnings)
    _write(
        path,
        "run.html",
        kind="Run",
        conclusion=summary,
        record=record,
        started=record.started,
        routine=routine_of(record),
        status=status,
        timeline=run_section(record, arm.joints, status.threshold),
        close_up=residual_section.compare_close_up(record.close_up),
        held_out=None if calibration is None else _held_out(calibration),
        **_about(arm, sources, summary.warnings),
        **_twin(arm, calibration, status.suspects),
    )


def write_validation_report(
    path: Path | str,
    arm: Arm,
    validation: Validation,
    *,
    sources: Sequence[object] = (),
    warnings: Sequence[str] = (),
) -> None:
    # Imported here, so that the other reports do not wait for the findings' modules.
    from simgap_ros.report.validation_section import validation_section

    section = validation_section(validation)
    _write(
        path,
        "validation.html",
        kind="Validation",
        conclusion=section.conclusion,
        validation=validation,
        section=section,
        **_about(arm, sources, [*validation.warnings, *warnings]),
    )


def write_trend_report(path: Path | str, trend: Trend, warnings: Sequence[str] = ()) -> None:
    from simgap_ros.report.trend_section import conclude_trend, trend_charts

    readings = trend.readings
    _write(
        path,
        "trend.html",
        kind="Trend",
        conclusion=conclude_trend(trend),
        trend=trend,
        skipped={
            Path(name).name: why.replace(name, "It") for name, why in readings.skipped.items()
        },
        **trend_charts(trend),
        **_about(trend.twin.arm, (), warnings),
    )


def _held_out(calibration: Calibration) -> residual_section.Comparison | None:
    if calibration.held_out_after is None:
        return None
    before = calibration.held_out_before if calibration.selected else None
    return residual_section.compare(before, calibration.held_out_after)


def _about(arm: Arm, sources: Sequence[object], warnings: Sequence[str]) -> dict[str, Any]:
    # A report gets sent around, so it names logs without the sender's folders.
    names = [Path(str(source)).name or str(source) for source in sources]
    return {"arm": arm, "sources": names, "warnings": list(dict.fromkeys(warnings))}


def _twin(
    arm: Arm, calibration: Calibration | None, suspects: tuple[str, ...] = ()
) -> dict[str, Any]:
    return {
        "calibration": calibration,
        "drawing": arm_section(arm, calibration, suspects),
        "payload": None if calibration is None else payload_section(calibration),
    }


def _write(path: Path | str, template: str, **content: Any) -> None:
    outputs.write(path, render(template, **content), report(content["kind"]))


def render(template: str, **content: Any) -> bytes:
    page = _environment().get_template(template).render(content)
    return page.encode("utf-8", "replace")  # file names need not be valid Unicode


def _with_code(value: object) -> object:
    """Messages put commands and settings in backticks, for the terminal."""
    if isinstance(value, str) and "`" in value:
        return Markup(_COMMAND.sub(r"<code>\1</code>", str(escape(value))))
    return value


@lru_cache(maxsize=1)
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        finalize=_with_code,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(phrases=phrases, box=charts.BOX, version=__version__)
    return environment

"""`simgap replay`: the live loop over a log, as fast as it goes."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from simgap_ros import outputs
from simgap_ros.cli.log_options import log_options, open_logs
from simgap_ros.cli.maker_aside import MakerAside
from simgap_ros.cli.options import RobotChoice, robot_options, settings_options
from simgap_ros.cli.output import json_option, print_json, progress_bar, warn
from simgap_ros.cli.output_option import output_option
from simgap_ros.errors import NOT_PASSED, InputError
from simgap_ros.logs.ahead import ReadAhead
from simgap_ros.logs.log import Log, LogOptions
from simgap_ros.logs.open import open_log
from simgap_ros.model.arm import Arm
from simgap_ros.outputs.kinds import RESULTS, TRACE
from simgap_ros.playback import play
from simgap_ros.report.record import RunRecord
from simgap_ros.report.story import tell, tell_ending
from simgap_ros.report.trace import TraceWriter
from simgap_ros.session import Session
from simgap_ros.settings import Settings
from simgap_ros.store import library
from simgap_ros.store.episode import SAMPLES_FILE, Declaration, is_episode, read_episode
from simgap_ros.store.event_json import event_json
from simgap_ros.twin.describe import calibration_json
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.tool import BARE, Tool

_PATH = click.Path(path_type=Path)
_SETTINGS = [field.name for field in fields(Settings) if field.name != "history_megabytes"]


@dataclass(frozen=True, eq=False)
class _Start:
    """What is replayed, and how the loop stands at its first sample."""

    log: Log
    arm: Arm
    twin: Path | Calibration | None
    settings: Settings
    tools: tuple[Tool, ...] = ()
    declarations: tuple[Declaration, ...] = ()


@click.command("replay")
@click.argument("path", metavar="LOG", type=_PATH)
@robot_options
@click.option("--baseline", type=_PATH, metavar="FILE", help="Start from this baseline.")
@click.option(
    "--tools",
    "tool_paths",
    type=_PATH,
    multiple=True,
    help="Known tools: a state folder, which is only read, or a tool file. May be repeated.",
)
@click.option(
    "--declare",
    "declared",
    type=(float, str),
    multiple=True,
    metavar="S TOOL",
    help="At S seconds the task declares this known tool, or 'bare'. May be repeated.",
)
@output_option(RESULTS, "Write the last twin and the run's report here.")
@output_option(
    TRACE,
    "Also write the running estimates as a CSV: the payload, the wrench and joint torques.",
    "--trace",
)
@click.option(
    "--fail-on-change",
    is_flag=True,
    help="Exit with status 1 on a lasting change, an alarm left open, or if nothing was watched.",
)
@log_options
@settings_options(*_SETTINGS)
@json_option
def command(
    path: Path,
    robot: RobotChoice,
    baseline: Path | None,
    tool_paths: tuple[Path, ...],
    declared: tuple[tuple[float, str], ...],
    output: Path | None,
    trace: Path | None,
    fail_on_change: bool,
    log_options: LogOptions,
    settings: Settings,
    as_json: bool,
) -> None:
    """Run the live loop over a log, as fast as it goes.

    Without a baseline it commissions on the log's start. LOG may also be an episode from a
    monitor's history, which brings its own robot, twin, tools and settings. No state changes.
    """
    if is_episode(path):
        start = _episode_start(path, robot, baseline, log_options, settings)
    else:
        (log,), arm = open_logs([path], robot, log_options)
        start = _Start(log, arm, baseline, settings)
    start = _with_tools(start, tool_paths, declared)
    warn(start.arm.warnings)
    session = Session(start.arm, start.settings, baseline=start.twin, tools=start.tools)
    session.started = start.log.start
    if output is None and trace is None:
        session.loop.skip_estimates()
    with (
        _trace_writer(trace, start) as writer,
        closing(ReadAhead(start.log, start.arm)) as reader,
        closing(MakerAside(start.arm)) as maker,
    ):
        session.loop.make_rows_with(maker)
        record, events = _watch(session, reader, start.declarations, as_json, writer)
    status, last = session.loop.status(), session.loop.adopted
    assert last is not None  # or `play` would have raised
    warnings = _warnings(session, reader, record)
    told = set() if as_json else {event.message for event in record.events()}
    warn(warning for warning in warnings if warning not in told)
    warnings = [*start.arm.warnings, *warnings]
    if output is not None:
        _write(output, session, record, start.log, warnings)
    alarmed = any(alarm.ended_by != "confirmed" for alarm in status.alarms)
    changed = alarmed or record.counts["calibration"] > 0
    if as_json:
        result = {"samples": reader.count, "events": events, "watched": record.watched}
        result |= {"state": status.state, "twin": calibration_json(last), "warnings": warnings}
        print_json(result | {"changed": changed})
    else:
        click.echo(tell_ending(record, last, status) + (f"\nWrote {output}." if output else ""))
    if fail_on_change and (changed or not record.rows):
        sys.exit(NOT_PASSED)


def _episode_start(
    folder: Path, robot: RobotChoice, baseline: Path | None, options: LogOptions, flags: Settings
) -> _Start:
    episode = read_episode(folder, robot.load() if robot.robot else None)
    twin = episode.in_force
    source = click.get_current_context().get_parameter_source
    given = [name for name in _SETTINGS if source(name) is not ParameterSource.DEFAULT]
    # The episode is commissioned, and its `mounted` may name a file on another machine.
    settings = replace(
        replace(episode.settings, mounted=""), **{name: getattr(flags, name) for name in given}
    )
    log = open_log(folder / SAMPLES_FILE, options)
    arm = twin.twin.arm
    return _Start(log, arm, baseline or twin, settings, episode.tools, episode.declarations)


def _with_tools(
    start: _Start, paths: tuple[Path, ...], declared: tuple[tuple[float, str], ...]
) -> _Start:
    tools = start.tools
    for path in paths:
        for tool in library.read_tools(path, start.arm):
            tools = library.added(tools, tool)
    for time, name in declared:
        if not time >= 0.0:
            raise InputError(f"A tool is declared at {time:g} s.", "Count from the first sample.")
        if name != BARE:
            library.find(tools, name)
    declarations = (*start.declarations, *(Declaration(*each) for each in declared))
    return replace(start, tools=tools, declarations=declarations)


@contextmanager
def _trace_writer(path: Path | None, start: _Start) -> Iterator[TraceWriter | None]:
    if path is None:
        yield None
        return
    with outputs.draft(path, TRACE).open("w", encoding="utf-8") as file:
        yield TraceWriter(file, start.arm.joints)


def _watch(
    session: Session,
    reader: ReadAhead,
    declarations: tuple[Declaration, ...],
    as_json: bool,
    writer: TraceWriter | None,
) -> tuple[RunRecord, list[Any]]:
    """Tell each event as it comes, or keep it for the JSON."""
    record, kept = RunRecord(session.started), []
    with progress_bar("replaying", 100, "%") as bar:
        for events in play(session, reader.samples(), declarations):
            trace = session.loop.take_trace()
            record.add(trace, events)
            if writer is not None:
                writer.write(trace)
            bar.update(round(100 * reader.progress) - bar.n)
            for event in events:
                if as_json:
                    kept.append(event_json(event))
                else:
                    bar.write(tell(event))
    return record, kept


def _warnings(session: Session, reader: ReadAhead, record: RunRecord) -> list[str]:
    warnings = [*reader.warnings]
    if not record.rows:
        warnings.append(
            "Nothing was watched: the log is too short, or commissioning took all of it. Give a "
            "longer log, a --baseline, or a shorter --commissioning-time."
        )
    status = session.loop.status()
    return list(dict.fromkeys([*warnings, *status.notes, *status.warnings]))


def _write(
    folder: Path, session: Session, record: RunRecord, log: Log, warnings: list[str]
) -> None:
    from simgap_ros.report.html import write_run_report  # both are slow to import
    from simgap_ros.store.results import write_results

    last = session.loop.adopted
    assert last is not None
    write_results(folder, replace(last, fitted_on=(*last.fitted_on, log.digest)))
    write_run_report(
        folder / "report.html",
        last.twin.arm,
        record,
        last,
        status=session.loop.status(),
        sources=[log.path.name],
        warnings=warnings,
    )

"""`simgap trend`: one arm's health over many recordings, or over a monitor's journal."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import click

from simgap_ros import outputs
from simgap_ros.cli.log_options import log_options
from simgap_ros.cli.options import RobotChoice, jobs_option, robot_options
from simgap_ros.cli.output import json_option, print_json, progress_bar, warn
from simgap_ros.cli.output_option import output_option
from simgap_ros.errors import InputError, SimgapError
from simgap_ros.logs.log import Log, LogOptions
from simgap_ros.outputs.kinds import FileKind, FolderKind, report
from simgap_ros.outputs.staging import resolved
from simgap_ros.report import phrases
from simgap_ros.report.html import write_trend_report
from simgap_ros.report.trend_section import conclude_trend
from simgap_ros.store.archive import HISTORY_FOLDER
from simgap_ros.store.files import CALIBRATION_FILE, load_baseline, load_calibration
from simgap_ros.trend.readings import Readings, find_logs, read_journal, read_logs
from simgap_ros.trend.survey import survey, trend_json, trend_table
from simgap_ros.twin.twin import Twin

_PATH = click.Path(path_type=Path)
_TABLE = FileKind("trend table", rb"\Astart,date,name,duration,friction1,")
_FOLDER = FolderKind({"report.html": report("trend"), "trend.csv": _TABLE})


@click.command("trend")
@click.argument("paths", metavar="LOG...", nargs=-1, required=True, type=_PATH)
@robot_options
@click.option(
    "--baseline",
    type=_PATH,
    metavar="FILE",
    help="Judge wear against this commissioned arm. Default: against the oldest recordings.",
)
@output_option(_FOLDER, "Write report.html and trend.csv here.")
@jobs_option("Recordings to read")
@log_options
@json_option
def command(
    paths: tuple[Path, ...],
    robot: RobotChoice,
    baseline: Path | None,
    output: Path | None,
    jobs: int | None,
    log_options: LogOptions,
    as_json: bool,
) -> None:
    """Follow one arm's friction, sensor offsets and empty flange over many recordings.

    They may come in any order, or as a folder, and may hold parts, contacts and changes of tool.
    Each is dated by its own stamps. LOG may also be one monitor's state folder.
    """
    paths = tuple(path.expanduser() for path in paths)
    if any(map(_is_state, paths)):
        twin, readings = _of_state(paths, robot, baseline)
    else:
        twin, readings = _of_logs(paths, robot, baseline, log_options, jobs, output)
    trend, warnings = survey(twin, readings), [*twin.arm.warnings, *readings.warnings]
    skipped = [f"{path} is left out. {why}" for path, why in readings.skipped.items()]
    warn(map(phrases.printable, [*skipped, *warnings]))
    if output is not None:
        write_trend_report(output / "report.html", trend, warnings)
        outputs.write(output / "trend.csv", trend_table(trend), _TABLE)
    if as_json:
        print_json(trend_json(trend) | {"warnings": [*skipped, *warnings]})
        return
    conclusion = conclude_trend(trend)
    lines = [conclusion.sentence] * (conclusion.label != "Drifting")  # or the first finding is it
    lines += [finding.message for finding in trend.findings]
    lines += [f"next: {conclusion.next_step}"] * bool(conclusion.next_step)
    click.echo("\n".join([*lines, *[f"Wrote {output}."] * bool(output)]))


def _of_logs(
    paths: tuple[Path, ...],
    robot: RobotChoice,
    baseline: Path | None,
    options: LogOptions,
    jobs: int | None,
    output: Path | None,
) -> tuple[Twin, Readings]:
    skipped: dict[str, str] = {}
    own = {resolved(output / name) for name in _FOLDER.files} if output else set()
    if logs := list({log.files: log for log in find_logs(paths, options, skipped, own)}.values()):
        arm = robot.load(None if robot.robot else _description(logs))
        twin = Twin.unchanged(arm, None if baseline is None else load_baseline(baseline, arm))
        with progress_bar("reading", len(logs), " recordings") as bar:
            readings = read_logs([log.path for log in logs], options, twin, jobs, bar.update)
        skipped |= readings.skipped
        if readings.runs:
            return twin, replace(readings, skipped=skipped)
    path, why = next(iter(skipped.items()), (paths[0], "It holds none."))
    raise InputError(f"No recording can be used. The first is {path}:", why)


def _description(logs: list[Log]) -> str | None:
    for log in logs:
        with suppress(SimgapError):  # it is named when it is read
            if log.description is not None:
                return log.description
    return None


def _is_state(path: Path) -> bool:
    return (path / HISTORY_FOLDER).is_dir() and (path / CALIBRATION_FILE).is_file()


def _of_state(
    paths: tuple[Path, ...], robot: RobotChoice, baseline: Path | None
) -> tuple[Twin, Readings]:
    if len(paths) > 1:
        raise InputError("A state folder is given among other paths.", "Give it alone.")
    twin = load_calibration(paths[0], robot.load() if robot.robot else None).twin
    if baseline is not None:
        twin = Twin.unchanged(twin.arm, load_baseline(baseline, twin.arm))
    readings = read_journal(paths[0], twin.arm.joints)
    if not readings.runs:
        raise InputError(
            f"{paths[0]} holds no reading since the arm was commissioned.",
            "The monitor takes one every ten minutes, and when it ends.",
        )
    return twin, readings

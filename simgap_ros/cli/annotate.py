"""`simgap annotate`: force and held mass for every frame of a dataset."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from simgap_ros import outputs
from simgap_ros.cli.log_options import log_options
from simgap_ros.cli.options import RobotChoice, jobs_option, robot_options
from simgap_ros.cli.output import json_option, print_json, progress_bar, warn
from simgap_ros.cli.output_option import output_option
from simgap_ros.datasets.episodes import Episode, find_episodes
from simgap_ros.datasets.kinds import ANNOTATIONS, DATASET
from simgap_ros.datasets.learning import ROUNDS, Learnt, learn, sample_of
from simgap_ros.errors import InputError, SimgapError
from simgap_ros.logs.log import LogOptions
from simgap_ros.logs.tables import lerobot
from simgap_ros.logs.tables.arrays import require_library
from simgap_ros.report import phrases
from simgap_ros.store.files import load_baseline
from simgap_ros.twin.twin import Twin

if TYPE_CHECKING:
    from simgap_ros.datasets.progress import Progress

_PATH = click.Path(path_type=Path)


@click.command("annotate")
@click.argument("paths", metavar="DATA...", nargs=-1, required=True, type=_PATH)
@robot_options
@click.option(
    "--baseline",
    type=_PATH,
    metavar="FILE",
    help="The commissioned arm. Default: it is learnt from the episodes.",
)
@output_option(
    ANNOTATIONS,
    "Write frames.parquet, episodes.csv and report.html here, and a LeRobot dataset's copy.",
    required=True,
)
@click.option(
    "--episodes",
    "chosen",
    metavar="FROM:TO",
    help="Only these, counted from 0 and without TO. Jobs may share one --output, which then holds "
    "all that are finished.",
)
@jobs_option("Episodes to annotate")
@log_options
@json_option
def command(
    paths: tuple[Path, ...],
    robot: RobotChoice,
    baseline: Path | None,
    output: Path,
    chosen: str | None,
    jobs: int | None,
    log_options: LogOptions,
    as_json: bool,
) -> None:
    """Give each frame of a dataset its force, moment, external torques and held mass.

    DATA is a LeRobot dataset, DROID's or robomimic's HDF5 files, or folders of bags or tables. A
    broken episode is named and passed over. After an interruption, the same command goes on.
    """
    require_library("pyarrow")  # which the help can do without
    from simgap_ros.datasets.progress import Progress

    paths = tuple(path.expanduser() for path in paths)
    _refuse_misuse(paths, output, log_options)
    episodes = find_episodes(paths)
    outputs.note_input(*dict.fromkeys(episode.path for episode in episodes))
    wanted = _places(chosen, len(episodes))
    arm = robot.load(None if robot.robot else _description(episodes[0], log_options))
    twin = Twin.unchanged(arm, None if baseline is None else load_baseline(baseline, arm))
    sample = sample_of(episodes)
    with progress_bar("learning the arm", ROUNDS * len(sample), " episodes") as bar:
        learnt = learn(sample, twin, log_options, jobs, bar.update)
    warn([*arm.warnings, *learnt.warnings])
    settings = arm.fingerprint, arm.torque, arm.gravity, arm.flange, twin.coefficients.tobytes()
    progress = Progress(output, episodes, (*settings, log_options))
    _annotate(learnt, episodes, wanted, progress, jobs)
    # The lock outlasts this function, since the outputs appear only after it.
    click.get_current_context().with_resource(progress.alone())
    result = _write(output, paths, learnt, episodes, progress)
    if chosen is None:
        progress.forget()
    if as_json:
        print_json(result)
    else:
        click.echo(f"{result['conclusion']}\nWrote {output}.")


def _annotate(
    learnt: Learnt, episodes: list[Episode], wanted: range, progress: Progress, jobs: int | None
) -> None:
    from simgap_ros.datasets.run import annotate_all

    done = progress.done()
    left = [at for at in wanted if at not in done]
    if len(left) < len(wanted):
        click.echo(f"Resuming: {len(wanted) - len(left)} of {len(wanted)} are done.", err=True)
    with progress_bar("annotating", len(left), " episodes") as bar:
        for each in annotate_all(learnt, episodes, left, progress, jobs):
            bar.update()
            if each.duration is None:
                warn([phrases.printable(f"Episode {each.episode_index}, {each.path}: {each.note}")])


def _write(
    output: Path,
    paths: tuple[Path, ...],
    learnt: Learnt,
    episodes: list[Episode],
    progress: Progress,
) -> dict[str, Any]:
    from simgap_ros.datasets.lerobot_output import write_dataset
    from simgap_ros.datasets.run import lerobot_root
    from simgap_ros.datasets.tables import write_tables
    from simgap_ros.report.dataset_section import conclude_dataset, write_dataset_report

    arm, root, remarks = learnt.reader.arm, lerobot_root(episodes), []
    totals = write_tables(output, progress.results(), arm.joints)
    if not totals.duration and totals.episodes == len(episodes):
        progress.forget()
        raise InputError(
            f"No episode can be annotated, such as {episodes[0]}:", totals.first[0].note
        )
    if totals.episodes < len(episodes):
        remarks.append(
            f"{output} holds {totals.episodes} of the {len(episodes)} episodes so far. Give the "
            "other ranges the same --output."
        )
    elif root is not None:
        remarks += write_dataset(output / "dataset", root, episodes, progress.results(), arm.joints)
    elif any(map(lerobot.is_dataset, paths)):
        remarks.append("A LeRobot dataset is only written again if it is given alone.")
    if root and (listed := lerobot.read_info(root).get("total_episodes", 0)) != len(episodes):
        remarks.append(f"{root} lists {listed} episodes, but holds {len(episodes)}.")
    warn(map(phrases.printable, remarks))
    warnings = [*arm.warnings, *learnt.warnings, *remarks]
    write_dataset_report(output / "report.html", totals, learnt, paths, warnings)
    conclusion = conclude_dataset(totals)
    return {
        "episodes": totals.episodes,
        "frames": totals.frames,
        "contacts": totals.contacts,
        "objects": len(totals.masses),
        "flags": dict(totals.flags),
        "conclusion": f"{conclusion.sentence} {conclusion.next_step}".strip(),
        "notes": learnt.notes,
        "warnings": warnings,
    }


def _refuse_misuse(paths: tuple[Path, ...], output: Path, options: LogOptions) -> None:
    if (options.start, options.end) != (None, None):
        raise InputError("Episodes are annotated whole.", "Leave out --start and --end.")
    for path in paths:
        inside = lerobot.is_dataset(path) and output.resolve().is_relative_to(path.resolve())
        if inside or output.resolve() == path.resolve():
            raise InputError(f"{output} is part of the input.", "Give --output another folder.")
        if lerobot.is_dataset(path):
            outputs.claim(output / "dataset", DATASET)


def _places(chosen: str | None, count: int) -> range:
    found = re.fullmatch(r"(\d{0,9}):(\d{0,9})", (chosen or ":").strip())
    places = (
        range(count)[slice(*(int(n) if n else None for n in found.groups()))] if found else None
    )
    if not places:
        raise InputError(
            f"--episodes is '{chosen}', and there are {count}.",
            f"Give FROM:TO within 0:{count}, such as 0:{(count + 1) // 2}.",
        )
    return places


def _description(episode: Episode, options: LogOptions) -> str | None:
    with suppress(SimgapError):
        return episode.open(options).description
    return None

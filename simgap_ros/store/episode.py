"""An episode: the samples around some events, and all that is needed to replay them."""

from __future__ import annotations

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from simgap_ros.logs.tables.writer import write_table
from simgap_ros.model.arm import Arm
from simgap_ros.settings import Settings
from simgap_ros.signals.samples import Samples
from simgap_ros.store import document, schema
from simgap_ros.store.atomic import PARTIAL, atomic_write, cannot_write
from simgap_ros.store.codec import NUMBER, Codec, put, record, take, tuple_of
from simgap_ros.store.files import (
    CALIBRATION_FILE,
    heading,
    load_calibration,
    save_calibration,
    stored_arm,
)
from simgap_ros.store.library import TOOL, TOOLS
from simgap_ros.store.reframing import reframed_tool
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.tool import Tool

EPISODE_FILE = "episode.json"
SAMPLES_FILE = "samples.csv"


@dataclass(frozen=True, eq=False)
class Declaration:
    """A task says what the flange now carries."""

    time: float  # s since the first sample
    tool: str | Tool  # a known tool's name, "bare", or figures


@dataclass(frozen=True, eq=False)
class Episode:
    """How the monitor stood at the first sample."""

    in_force: Calibration
    start: float  # s since the run's first sample
    settings: Settings
    tools: tuple[Tool, ...]
    declarations: tuple[Declaration, ...] = ()


_NAME_OR_TOOL = Codec(
    lambda tool: tool if isinstance(tool, str) else TOOL.encode(tool),
    lambda tree: tree if isinstance(tree, str) else TOOL.decode(tree),
)
_KEYS = {
    "start": NUMBER,
    "settings": schema.SETTINGS,
    "tools": TOOLS,
    "declarations": tuple_of(record(Declaration, time=NUMBER, tool=_NAME_OR_TOOL)),
}


def is_episode(path: Path) -> bool:
    return (path / EPISODE_FILE).is_file()


def read_episode(folder: Path, arm: Arm | None = None) -> Episode:
    """With `arm`, the episode must be of that model, and its loads come in that flange's frame."""
    path = folder / EPISODE_FILE
    content = document.read(path, "episode")
    with document.blamed_on(path):
        episode = Episode(load_calibration(folder, arm), **take(content, Episode, _KEYS))
    new = episode.in_force.twin.arm
    old = stored_arm(path, content, new)
    declarations = (
        each
        if isinstance(each.tool, str)
        else replace(each, tool=reframed_tool(each.tool, old, new))
        for each in episode.declarations
    )
    tools = tuple(reframed_tool(tool, old, new) for tool in episode.tools)
    return replace(episode, tools=tools, declarations=tuple(declarations))


def write_episode(
    folder: Path, episode: Episode, samples: Samples, adopted: tuple[Calibration, ...]
) -> None:
    """The folder appears whole or not at all."""
    draft = folder.with_name(f".{folder.name}{PARTIAL}")
    try:
        with document.storing(folder):
            content = {**heading(episode.in_force.twin.arm), **put(episode, _KEYS)}
        atomic_write(draft / EPISODE_FILE, document.render("episode", content))
        save_calibration(draft / CALIBRATION_FILE, episode.in_force)
        for calibration in adopted:
            save_calibration(draft / f"adopted-{calibration.identifier}.json", calibration)
        write_table(draft / SAMPLES_FILE, samples)
        draft.rename(folder)
    except OSError as error:
        raise cannot_write(folder, error) from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)

"""The logs of a command that takes a dataset's episodes too."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from simgap_ros.datasets.episodes import episode_logs
from simgap_ros.errors import LogError
from simgap_ros.logs.log import Log, LogOptions


def episodes_of(paths: Sequence[Path], options: LogOptions) -> list[Log]:
    """Each only once: a pattern such as joint_states_*.csv names one log several times."""
    logs = (log for path in paths for log in episode_logs(path, options))
    distinct = list({(log.files, log.options): log for log in logs}.values())
    if not distinct:
        raise LogError(f"{paths[0]} holds no episodes.", "Give a log or a dataset.")
    return distinct

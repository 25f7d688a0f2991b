"""Annotate many episodes, on all cores."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from simgap_ros.datasets.episodes import Episode
from simgap_ros.datasets.frames import Summary, annotate_episode
from simgap_ros.datasets.learning import Learnt
from simgap_ros.datasets.progress import Progress
from simgap_ros.logs.tables import lerobot
from simgap_ros.workers import cores, parallel_map

_MOST_AT_ONCE = 16  # episodes in one task, which is what an interruption loses
_TASKS_PER_JOB = 8  # at least, so that the jobs end together


def lerobot_root(episodes: Sequence[Episode]) -> Path | None:
    """If these are the episodes of one whole LeRobot dataset."""
    root = lerobot.root_above(episodes[0].path)
    files = {episode.path.absolute() for episode in episodes}
    return root if root and files == set(lerobot.data_files(root)) else None


def numbers_of(episodes: Sequence[Episode]) -> list[int]:
    """Their `episode_index`: a LeRobot dataset's own, else their place."""
    numbers: list[int] = []
    own = lerobot_root(episodes) is not None
    for episode in episodes:
        following = numbers[-1] + 1 if numbers else 0
        numbers.append(int(episode.member) if own and episode.member else following)
    return numbers


def annotate_all(
    learnt: Learnt,
    episodes: Sequence[Episode],
    wanted: Sequence[int],
    progress: Progress,
    jobs: int | None = None,
) -> Iterator[Summary]:
    """Those at the places `wanted`. Their frames go to the `progress`."""
    numbers = numbers_of(episodes)
    size = min(len(wanted) // (_TASKS_PER_JOB * (jobs or cores())) + 1, _MOST_AT_ONCE)

    def work(part: range) -> list[Summary]:
        results = [annotate_episode(learnt, episodes[at], numbers[at]) for at in part]
        progress.save(part, results)
        return [summary for _, summary in results]

    for summaries in parallel_map(work, _parts(wanted, size), jobs):
        yield from summaries


def _parts(places: Sequence[int], size: int) -> Iterator[range]:
    for _, run in groupby(enumerate(places), lambda each: (each[1] - each[0], each[0] // size)):
        part = [place for _, place in run]
        yield range(part[0], part[-1] + 1)

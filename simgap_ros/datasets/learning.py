"""What a dataset's episodes have in common, learnt from a sample of them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from simgap_ros.datasets.episodes import Episode
from simgap_ros.datasets.equations import Equations, equations_of
from simgap_ros.datasets.matching import evidence_of
from simgap_ros.datasets.setups import Evidence, Setups
from simgap_ros.errors import InstallError, LogError, SignalError, SimgapError
from simgap_ros.logs.log import Log, LogOptions
from simgap_ros.model.arm import Arm
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.diagnosis import Diagnosis, diagnose
from simgap_ros.signals.samples import Samples, join_samples
from simgap_ros.twin.twin import Twin
from simgap_ros.workers import parallel_map

LONGEST_EPISODE = 1200.0  # s; it is held in memory whole
ROUNDS = 2  # through the sample: the second finds the free stretches with the first one's arm
_FEWEST, _MOST, _SHARE = 40, 200, 0.02  # episodes in the sample, and its share of a large dataset
_LEARNT_FROM = 60.0  # s of each
_DIAGNOSED, _TRIED = 3, 12  # episodes
_SAME_WARNING = 30  # characters


@dataclass(frozen=True, eq=False)
class Reader:
    arm: Arm
    options: LogOptions
    conditioning: Conditioning = Conditioning()

    def samples(self, log: Log, seconds: float | None = None) -> Samples:
        """The first `seconds`; or all, each with its frame's number as its `place`."""
        parts = []
        for part in log.samples(self.arm, numbered=True):
            parts.append(part)
            if part.time[-1] > (seconds or LONGEST_EPISODE):
                if seconds:
                    break
                raise LogError(
                    f"It lasts longer than {LONGEST_EPISODE / 60:g} minutes.",
                    "Split it, or use `simgap replay --trace`.",
                )
        return join_samples(parts).between(0.0, seconds or np.inf)

    def equations(self, samples: Samples) -> Equations:
        return equations_of(self.arm, samples, self.conditioning)


@dataclass(frozen=True, eq=False)
class Learnt:
    reader: Reader
    setups: Setups
    episodes: int  # that it was learnt from
    notes: tuple[str, ...]  # how the signals were understood
    warnings: tuple[str, ...]


def sample_of(episodes: Sequence[Episode]) -> list[Episode]:
    """One from each of even parts: at random, lest it follow a pattern, but always the same."""
    count = min(int(np.clip(_SHARE * len(episodes), _FEWEST, _MOST)), len(episodes))
    edges = np.linspace(0, len(episodes), count + 1).astype(int)
    return [episodes[at] for at in np.random.default_rng(0).integers(edges[:-1], edges[1:])]


def learn(
    sample: Sequence[Episode],
    twin: Twin,
    options: LogOptions,
    jobs: int | None = None,
    progress: Callable[[], object] = lambda: None,
) -> Learnt:
    reader, notes, warnings = _diagnosed(sample, twin, Reader(twin.arm, options), jobs)
    setups = Setups.before(twin)
    for _ in range(ROUNDS):
        evidence, problems = [], []
        for found in parallel_map(partial(_evidence, reader, setups), sample, jobs):
            progress()
            evidence += [found] if isinstance(found, Evidence) else []
            problems += [found] if isinstance(found, str) else []
        if not evidence:
            raise _unusable(sample, problems)
        setups = Setups.learnt(twin, evidence)
    return Learnt(reader, setups, len(evidence), notes, warnings)


@contextmanager
def surviving() -> Iterator[list[str]]:
    """What is wrong with one episode is noted, and ends no run."""
    problems: list[str] = []
    try:
        with np.errstate(over="raise", invalid="raise"):
            yield problems
    except InstallError:
        raise
    except (SimgapError, OSError) as error:
        problems.append(str(error))
    except (np.linalg.LinAlgError, FloatingPointError):
        problems.append("Its values are too wild to be fitted. Check them with `simgap inspect`.")


def _evidence(reader: Reader, setups: Setups, episode: Episode) -> Evidence | str:
    with surviving() as problems:
        samples = reader.samples(episode.open(reader.options), _LEARNT_FROM)
        return evidence_of(setups, reader.equations(samples))
    return problems[0]


def _diagnosed(
    sample: Sequence[Episode], twin: Twin, reader: Reader, jobs: int | None
) -> tuple[Reader, tuple[str, ...], tuple[str, ...]]:
    """The median of a few diagnoses, and what all of them say: contacts mislead a single one."""
    expected = twin.baseline.conditioning if twin.baseline else None

    def diagnosis(episode: Episode) -> Diagnosis | str:
        with surviving() as problems:
            log = episode.open(reader.options)
            found = diagnose(twin.arm, reader.samples(log, _LEARNT_FROM), expected)
            return replace(found, notes=(*log.notes, *found.notes))
        return problems[0]

    tried = list(np.random.default_rng(0).permutation(len(sample))[:_TRIED])
    found, problems = [], []
    with closing(parallel_map(lambda at: diagnosis(sample[at]), tried, jobs)) as results:  # type: ignore[type-var]
        for result in results:
            found += [result] if isinstance(result, Diagnosis) else []
            problems += [result] if isinstance(result, str) else []
            if len(found) == _DIAGNOSED:
                break
    if not found:
        raise _unusable([sample[tried[0]]], problems)
    decided = [each for each in found if each.sign_decided] or found
    decided.sort(key=lambda each: (each.conditioning.torque_sign, each.conditioning.lateness))
    usual = decided[len(decided) // 2]
    said = [{text[:_SAME_WARNING] for text in each.warnings} for each in found]
    warnings = tuple(w for w in usual.warnings if all(w[:_SAME_WARNING] in each for each in said))
    return replace(reader, conditioning=usual.conditioning), usual.notes, warnings


def _unusable(episodes: Sequence[Episode], problems: list[str]) -> SignalError:
    return SignalError(
        f"No episode that was tried can be used, such as {episodes[0]}:", problems[0]
    )

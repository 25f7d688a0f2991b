"""The study's arms, seeds and simulated runs."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.logs.loading import SEGMENTS_PER_LOG
from simgap_ros.model.arm import Arm
from simgap_ros.model.load import load_arm
from simgap_ros.signals.builder import RowBuilder
from simgap_ros.signals.rows import Rows, join_rows
from simgap_ros.signals.samples import Samples
from simgap_ros.simulation.motion import fourier_motion
from simgap_ros.simulation.noise import add_noise
from simgap_ros.simulation.plant import Plant
from simgap_ros.simulation.study import DURATION

MOTIONS = 3  # in a training set


@dataclass(frozen=True)
class Bench:
    seed: int  # every motion, pattern and noise draw derives from it
    share: float = 1.0  # of the full number of runs
    models: Path | None = None  # a folder with fr3.xml and iiwa14.xml; else the presets stand in
    cache: Path | None = None  # where noise-free runs are kept

    @cached_property
    def arms(self) -> dict[str, Arm]:
        names = {"FR3": "fr3", "iiwa": "iiwa14"}
        return {
            label: load_arm(name if self.models is None else self.models / f"{name}.xml", "motor")
            for label, name in names.items()
        }

    def count(self, full: int) -> int:
        return max(round(full * self.share), 1)

    def rng(self, *labels: object) -> np.random.Generator:
        """A generator of its own for each label, so that no section depends on another."""
        digest = hashlib.sha256(repr((self.seed, labels)).encode()).digest()
        return np.random.default_rng(list(digest))

    def motion_seeds(self, *labels: object) -> list[int]:
        return [int(seed) for seed in self.rng("motion", *labels).integers(100, 2**31, MOTIONS)]

    def runs(
        self, arm: Arm, truth: Array, *labels: object, duration: float = DURATION
    ) -> list[Samples]:
        """One training set without noise."""
        return [self.run(arm, truth, seed, duration) for seed in self.motion_seeds(*labels)]

    def draws(
        self, arm: Arm, truth: Array, sets: int, draws: int, *labels: object
    ) -> Iterator[tuple[int, list[Samples]]]:
        """Noisy training sets, each with the number of its draw. Each set is simulated once."""
        for index in range(self.count(sets)):
            runs = self.runs(arm, truth, *labels, index)
            for draw in range(self.count(draws)):
                yield draw, self.noisy(runs, *labels, index, draw)

    def noisy(self, runs: Sequence[Samples], *labels: object) -> list[Samples]:
        rng = self.rng("noise", *labels)
        return [add_noise(run, rng) for run in runs]

    def run(self, arm: Arm, truth: Array, seed: int, duration: float = DURATION) -> Samples:
        key = repr((arm.fingerprint, np.round(truth, 12).tolist(), seed, duration))
        name = f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.npy"
        path = None if self.cache is None else self.cache / name
        if path is not None and path.exists():
            signals = np.load(path)
        else:
            run = Plant(arm, truth, noise=0.0).run(fourier_motion(arm, seed), duration)
            signals = np.array([run.position, run.torque], dtype=np.float32)  # far below the noise
            if path is not None:
                path.parent.mkdir(parents=True, exist_ok=True)
                np.save(path.with_suffix(".part.npy"), signals)
                path.with_suffix(".part.npy").replace(path)
        return Samples(np.arange(signals.shape[1]) / 1000.0, *signals.astype(float))


def rows_of(arm: Arm, runs: Sequence[Samples]) -> Rows:
    """The product's rows, with each run a log of its own, as `simgap calibrate` has them."""
    parts = []
    for index, run in enumerate(runs):
        later = replace(run, time=run.time + 2.0 * index * np.ceil(run.time[-1]))
        parts.append(RowBuilder(arm, segment=index * SEGMENTS_PER_LOG).push(later))
    return join_rows(parts)

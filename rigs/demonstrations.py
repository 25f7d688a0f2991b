"""Episodes at the lab's bench, as a learning lab records them, and how true their annotation is."""

from __future__ import annotations

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.parquet as pq

from rigs.lab import Lab, LabRun
from simgap_ros.signals.samples import Samples

TASKS = ("carry", "press", "free", "carry", "slide", "push")


class Score(NamedTuple):
    free: float  # N, the 90th percentile of the force's error
    in_contact: float  # N, its median
    masses: float  # the share of the objects that are weighed within 50 g
    covered: float  # the share of the errors within two standard deviations, for the worst column
    invented: int  # objects, contacts in free episodes, and flags


def demonstrations(lab: Lab, count: int, seed: int = 0, seconds: float = 0.0) -> list[LabRun]:
    """The `TASKS` in turn. They last about 15 s, or go on in free motion up to `seconds`."""
    rng, runs = np.random.default_rng(seed), []
    for number in range(count):
        task = TASKS[number % len(TASKS)]
        lab.roam(3.2, rng.choice([0.0, 0.4]))
        if task == "carry":
            lab.pick(rng.uniform(0.2, 1.4))
            lab.roam(rng.uniform(3.0, 8.0))
            lab.put(rng.choice([0.0, 12.0]))
        elif task == "free":
            lab.roam(8.0, 0.4)
        elif task == "push":
            lab.push(rng.uniform([-10, -10, 3], [10, 10, 12]), 6.0, moving=rng.random() < 0.5)
        else:
            (lab.press if task == "press" else lab.slide)(rng.uniform(5, 25), rng.uniform(4, 9))
        lab.roam(max(3.2, seconds - lab.now))
        runs.append(lab.record())
    return runs


def at_rate(run: LabRun, rate: float) -> Samples:
    """Snapshots at a camera's beat, which is not the controller's."""
    time = np.arange(0.0, run.time[-1], 1.0 / rate)
    values = (
        np.column_stack([np.interp(time, run.time, column) for column in each.T])
        for each in (run.position, run.torque)
    )
    return Samples(time, *values)


def score(folder: Path, runs: Sequence[LabRun]) -> Score:
    """Of what `simgap annotate` wrote there."""
    table = pq.read_table(folder / "frames.parquet")
    frames = {name: table[name].to_numpy() for name in table.column_names}
    truth = np.vstack(
        [
            np.column_stack([run.force, run.part])[np.searchsorted(run.time, time - 1e-5)]
            for number, run in enumerate(runs)
            for time in [frames["time"][frames["episode_index"] == number]]
        ]
    )
    names = ("fx", "fy", "fz", "payload_mass")
    error = np.column_stack([frames[name] for name in names]) - truth
    spread = np.column_stack([frames[f"{name}_sd"] for name in names])
    size, true = np.linalg.norm(error[:, :3], axis=1), np.linalg.norm(truth[:, :3], axis=1)
    weighed, invented = [], 0
    with (folder / "episodes.csv").open() as file:
        for run, row in zip(runs, csv.DictReader(file), strict=True):
            masses, part = (
                [float(each) for each in row["masses"].split(";") if each],
                run.part.max(),
            )
            weighed += [any(abs(mass - part) < 0.05 for mass in masses)] * bool(part)
            invented += max(len(masses) - bool(part), 0) + ("tool" in row["flags"])
            invented += int(row["contacts"]) * (not run.force.any())
    return Score(
        float(np.quantile(size[true == 0.0], 0.9)),
        float(np.median(size[true > 2.0])),
        float(np.mean(weighed)),
        float(np.mean(np.abs(error) < 2.0 * spread, axis=0).min()),
        invented,
    )

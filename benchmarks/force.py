"""`python -m benchmarks.force`: the force sensor's error, delay and cost in Python.

Its node is timed by `benchmarks.speed force-sensor`, and a real arm's external torque in free
motion is measured by `benchmarks.real med7-external`.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import click
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.table import Figure, at_most, print_figures, print_header
from rigs.force_trials import HALF_TIME, ati_errors, half_time, lab_errors, lab_work
from rigs.lab import NO_MODELS
from rigs.momentum_observer import MomentumObserver
from simgap_ros import api
from simgap_ros.arrays import Array

_WORK = 20.0  # s of each run in the lab
_REPEATS = 3  # of a timing; each call's quickest counts, so that other processes do not


def accuracy(seeds: range) -> Iterator[Figure]:
    """RMS error of the force, free and in contact, against a momentum observer."""
    for tared in (True, False):
        errors = np.array([lab_errors(seed, _WORK, tared) for seed in seeds])
        (ours, theirs), ratios = (
            np.sqrt(np.mean(errors[:, :2] ** 2, axis=0)),
            np.divide(*errors.T[:2]),
        )
        name = f"{'Both' if tared else 'Neither'} tared: {ours:.2f} N over its {theirs:.2f} N"
        yield at_most(name, ours / theirs, 0.4) if tared else Figure(name, f"{ours / theirs:.2f}")
        yield Figure("By run", f"{ratios.min():.2f} to {ratios.max():.2f}")
        yield _coverage(errors[:, 2].mean())


def speed(seed: int) -> Iterator[Figure]:
    baseline, run = lab_work(seed, _WORK)
    arm, samples = baseline.arm, (run.time, run.position, run.torque)
    makers: dict[str, Callable[[], api.ForceSensor | MomentumObserver]] = {
        "sensor": lambda: api.ForceSensor(baseline),
        "observer": lambda: MomentumObserver(arm, baseline.fit.mounted, HALF_TIME),
    }
    for name, make in makers.items():
        delay = half_time(make(), arm, *(each[:400] for each in samples))
        yield at_most(f"Half of a step: the {name}", 1e3 * delay, 12.0, " ms")
    ours, theirs = 1e6 * np.min(
        [[_call_times(make(), *samples) for make in makers.values()] for _ in range(_REPEATS)],
        axis=0,
    )
    name = f"An update: {ours.mean():.0f} µs over the observer's {theirs.mean():.0f} µs"
    yield at_most(name, ours.mean() / theirs.mean(), 1.5)
    yield at_most(f"The longest of {len(ours)}", ours.max() / 1e3, 1.0, " ms")


def wrist_sensor(folder: Path) -> Iterator[Figure]:
    """A real Panda at rest. Its torques are rebuilt without misfit, which flatters any estimate."""
    for kind in ("weight", "press"):
        errors = np.array([ati_errors(path) for path in sorted(folder.glob(f"{kind}*.csv"))])
        ours, theirs, _ = np.median(errors, axis=0)
        yield at_most(
            f"Median RMS of each {kind}; a pseudo-inverse {theirs:.2f} N", ours, 0.5, " N"
        )
        yield Figure(
            "The worst run", "{:.2f} N; a pseudo-inverse {:.2f} N".format(*errors.max(axis=0))
        )
        yield _coverage(errors[:, 2].mean())


def _coverage(share: float) -> Figure:
    return Figure(
        "Errors within two standard deviations", f"{share:.1%}", "90%", bool(share >= 0.9)
    )


def _call_times(sensor: api.ForceSensor | MomentumObserver, *samples: Array) -> list[float]:
    times = []
    for sample in zip(samples[0].tolist(), *samples[1:], strict=True):
        began = time.perf_counter()
        sensor.update(*sample)
        times.append(time.perf_counter() - began)
    return times


@click.command()
@click.option("--logs", type=Path, default=Path("../shared/logs"), help="The public logs' folder.")
@click.option("--seed", default=100, help="Of the first simulated arm.")
@click.option("--arms", default=12, help="How many are simulated.")
def main(logs: Path, seed: int, arms: int) -> None:
    print_header()
    with threadpool_limits(1):
        if NO_MODELS:
            click.echo(f"Skipping the lab: {NO_MODELS}", err=True)
        else:
            print_figures("lab", accuracy(range(seed, seed + arms)))
            print_figures("speed", speed(seed))
        if (logs / "panda_ati").is_dir():
            print_figures("panda_ati", wrist_sensor(logs / "panda_ati"))
        else:
            click.echo(f"Skipping the wrist sensor: there are no logs in {logs}.", err=True)


if __name__ == "__main__":
    main()

"""`python -m benchmarks.real`: the live monitor on real arms' load changes, presses and speeds.

Three of the sets state no licence, and so are not kept with the other logs. SIMGAP_MORE_LOGS names
a folder that holds them as `panda_loads`, `fr3_presses` and `lwr`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path

import click
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.table import (
    Figure,
    at_most,
    none,
    print_figures,
    print_header,
    print_story,
    share,
    spread,
)
from rigs.currents import unchanged_run, ur5
from rigs.real_logs import LONG_LOGS, PANDA_LOADS, read
from rigs.watching import ARMS, Run, replay, watch
from simgap_ros.arrays import Array
from simgap_ros.calibration.commissioning.baseline import commission_on_logs
from simgap_ros.logs.open import open_log
from simgap_ros.model.arm import Arm
from simgap_ros.model.load import load_arm
from simgap_ros.monitoring.memory import Memory
from simgap_ros.settings import Settings
from simgap_ros.twin.summary import summarise
from simgap_ros.twin.twin import Twin

_BETWEEN_RUNS = 0.5  # s of gap, at least
_SWAP = 7.8  # s into each spliced log, in the gap before the new load
_PRESS = 5.0  # s of rest at the start of each run
_FINAL_STOP = 24.5  # s into the LWR's fast run
_MEAN_TIME = 0.25  # s


@dataclass(frozen=True)
class Trial:
    folder: Path
    seed: int
    verbose: bool

    def told(self, title: str, run: Run) -> Run:
        if self.verbose:
            print_story(title, run)
        return run


def _baseline(arm: Arm, paths: Sequence[Path]) -> Memory:
    """As `simgap commission` makes it."""
    baseline = commission_on_logs(arm, [open_log(p) for p in paths], Settings(), None).baseline
    return Memory(summarise(Twin.unchanged(arm, baseline), method="commissioning"))


def _slow_rms(time: Array, torque: Array) -> float:
    """The RMS over all joints of the quarter-second means, in N m."""
    starts = np.unique(time // _MEAN_TIME, return_index=True)[1]
    means = np.add.reduceat(torque, starts) / np.diff(starts, append=len(time))[:, None]
    return float(np.sqrt(np.mean(means**2)))


def _external_rms(run: Run, start: float) -> float:
    points = [point for point in run.trace if point.time >= start]
    return _slow_rms(np.array([p.time for p in points]), np.array([p.external for p in points]))


def swaps(trial: Trial) -> Iterator[Figure]:
    """A Panda's load changes, and 7 s of motion follow. The masses are a second estimate."""
    return _swaps(trial, first_run_only=False)


def short_swaps(trial: Trial) -> Iterator[Figure]:
    """The same logs, cut after their first loaded run."""
    return _swaps(trial, first_run_only=True)


def _swaps(trial: Trial, first_run_only: bool) -> Iterator[Figure]:
    arm = load_arm("panda")
    memory = _baseline(arm, sorted(trial.folder.glob("nominal_*.csv")))
    early, errors, wrong, delays = 0, [], 0, []
    for index, mass in enumerate(PANDA_LOADS):
        samples = open_log(trial.folder / f"swap{index}.csv").read(arm)
        if first_run_only:
            loaded = samples.between(_SWAP, np.inf).time
            samples = samples.between(-np.inf, loaded[1:][np.diff(loaded) > _BETWEEN_RUNS][0])
        run = trial.told(f"swap{index}, {mass:+} kg", watch(memory, [samples], rivals=False))
        early += len(run.of_kind("alarm", end=_SWAP))
        wrong += any(abs(found - mass) >= 0.25 for _, found in run.adoptions())
        if abs(mass) >= 0.25:
            time, found = ([(np.inf, np.inf)] + run.adoptions())[-1]
            errors.append(found - mass)
            delays.append(time - samples.between(_SWAP, np.inf).time[0])
    yield share("0.25 kg or more adopted, to 0.12 kg", [abs(e) <= 0.12 for e in errors], 0.8)
    yield none("Adopted, and off by 0.25 kg", wrong)
    yield none("Alarms before the change", early)
    yield spread("Error", 1e3 * np.array(errors), "g")
    yield spread("Time to the calibration", delays, "s", 1)


def presses(trial: Trial) -> Iterator[Figure]:
    """An FR3 slides a part into a stop. It is commissioned on 3 s of the rest before."""
    arm, whole = load_arm("fr3"), trial.folder / "whole.csv"
    runs = [
        trial.told(path.name, replay(arm, open_log(path).read(arm), 3.0))
        for path in sorted(set(trial.folder.glob("*.csv")) - {whole})
    ]
    yield share("Each run alone: reported", [bool(run.of_kind("alarm", _PRESS)) for run in runs])
    yield share("Each run alone: as a contact", [bool(r.of_kind("contact")) for r in runs], None)
    yield none("Each run alone: adopted", sum(len(run.adoptions()) for run in runs))
    samples = open_log(whole).read(arm)
    run = trial.told(whole.name, replay(arm, samples, 3.0))
    starts = samples.time[np.diff(samples.time, prepend=-np.inf) > 1.0]
    told = [
        any(run.of_kind(kind, start + _PRESS, end + 0.1) for kind in ("alarm", "contact"))
        for start, end in zip(starts, [*starts[1:], np.inf], strict=True)
    ]
    yield share("One log of all: reported", told)
    yield none("One log of all: adopted", len(run.adoptions()))


def speeds(trial: Trial) -> Iterator[Figure]:
    """An unchanged LWR 4+, commissioned on each of three runs and watched on the others."""
    arm = load_arm(trial.folder / "lwr.urdf")
    paths = sorted(trial.folder.glob("run*.csv"))
    memories = {path: _baseline(arm, [path]) for path in paths}
    runs = []
    for first, second in permutations(paths, 2):
        samples = open_log(second).read(arm).between(0.0, _FINAL_STOP)
        run = watch(memories[first], [samples], rivals=False)
        runs.append(trial.told(f"{first.stem}, then {second.stem}", run))
    yield share("Pairs without an alarm", [not run.of_kind("alarm") for run in runs])
    yield none("Adopted", sum(len(run.adoptions()) for run in runs))


def currents(trial: Trial) -> Iterator[Figure]:
    """Simulated arms read through motor currents, at rest twice with any friction in its band."""
    runs = [
        trial.told(f"{arm.name}, seed {seed}", unchanged_run(arm, seed))
        for arm in (*(load_arm(name, "motor") for name in ARMS), ur5())
        for seed in range(trial.seed, trial.seed + 8)
    ]
    yield share("Runs without an alarm", [not run.of_kind("alarm") for run in runs])


def med7_external(trial: Trial) -> Iterator[Figure]:
    """External torque while nothing touches, on the second half of the 100 s log."""
    source = LONG_LOGS["Med 7, 100 s"]
    arm, samples = read(trial.folder, *source)
    half = 0.5 * samples.time[-1]
    ours = _external_rms(trial.told("Med 7", replay(arm, samples, half, traced=True)), half)
    table = np.genfromtxt(trial.folder / source[1], delimiter=",", names=True)
    torque = np.column_stack([table[f"tau_ext_{joint}"] for joint in range(arm.joints)])
    time = np.arange(len(table)) / source[2]
    theirs = _slow_rms(time[time >= half], torque[time >= half])
    yield at_most(f"{ours:.2f} N m over the controller's {theirs:.2f}", ours / theirs, 0.4)


def panda_external(trial: Trial) -> Iterator[Figure]:
    """The same on the second motion after each swap of 0.5 kg or more.

    These logs lack the controller's figure. A twin that keeps the old load stands in for it.
    """
    arm = load_arm("panda")
    memory, ratios = _baseline(arm, sorted(trial.folder.glob("nominal_*.csv"))), []
    for index in np.flatnonzero(np.abs(PANDA_LOADS) >= 0.5):
        samples = open_log(trial.folder / f"swap{index}.csv").read(arm)
        start = samples.time[np.diff(samples.time, prepend=0.0) > 0.5][-1]
        run = watch(memory, [samples], Settings(auto_adopt=False), rivals=False, traced=True)
        points = [point for point in run.trace if point.time >= start]
        stale = _slow_rms(
            np.array([p.time for p in points]), np.array([p.residual for p in points])
        )
        run = watch(memory, [samples], rivals=False, traced=True)
        ratios.append(_external_rms(trial.told(f"swap{index}", run), start) / stale)
    yield at_most("Over that of the old load, median", float(np.median(ratios)), 0.3)
    yield Figure("Largest", f"{max(ratios):.2f}")


# Each with its set; "" is the folder of the public logs, and None needs no log.
CASES = {
    "swaps": (swaps, "panda_loads"),
    "short-swaps": (short_swaps, "panda_loads"),
    "presses": (presses, "fr3_presses"),
    "speeds": (speeds, "lwr"),
    "currents": (currents, None),
    "med7-external": (med7_external, ""),
    "panda-external": (panda_external, "panda_loads"),
}


@click.command()
@click.argument("cases", nargs=-1, type=click.Choice(list(CASES)))
@click.option("--logs", type=Path, default=Path("../shared/logs"), help="The public logs' folder.")
@click.option("--more-logs", type=Path, envvar="SIMGAP_MORE_LOGS", show_envvar=True)
@click.option("--seed", default=1000, help="Of the simulated arms.")
@click.option("--verbose", is_flag=True, help="Print each run's events.")
def main(
    cases: tuple[str, ...], logs: Path, more_logs: Path | None, seed: int, verbose: bool
) -> None:
    """Run the named CASES, or all of them."""
    print_header()
    with threadpool_limits(1):
        for name in cases or CASES:
            case, logs_needed = CASES[name]
            folder = more_logs and more_logs / logs_needed if logs_needed else logs
            if folder is None:
                click.echo(f"Skipping '{name}': SIMGAP_MORE_LOGS is not set.", err=True)
            elif logs_needed is not None and not folder.is_dir():
                click.echo(f"Skipping '{name}': there are no logs in {folder}.", err=True)
            else:
                print_figures(name, case(Trial(folder, seed, verbose)))


if __name__ == "__main__":
    main()

"""`python -m benchmarks.weigh`: weigh loads on a real Panda, and on arms with ordinary errors.

SIMGAP_MORE_LOGS names the folder that holds `panda_loads`; without it that section is skipped.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

import click
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.table import Figure, at_most, print_figures, print_header, share, spread
from rigs.by_hand import HABITS, weighed_by_hand
from rigs.hoses import adopted_with_a_hose
from rigs.lab import NO_MODELS
from rigs.ordinary_arms import weighings
from rigs.real_logs import PANDA_LOADS
from simgap_ros.calibration.commissioning.baseline import commission_on_logs
from simgap_ros.calibration.sapc.calibrate import calibrate
from simgap_ros.calibration.weigh import weigh
from simgap_ros.logs.loading import load_rows
from simgap_ros.logs.open import open_log
from simgap_ros.model import inertia
from simgap_ros.model.load import load_arm
from simgap_ros.settings import Settings
from simgap_ros.simulation.rough_arm import QUIET, ROUGH
from simgap_ros.simulation.study import TOOL
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.twin import Twin


def _of_masses(
    name: str, found: Sequence[Calibration], masses: Sequence[float]
) -> Iterator[Figure]:
    """Of loads without a hose."""
    loads = [each.payload for each in found]
    errors = np.array([load.apparent_mass for load in loads]) - masses
    reaches = np.array([np.ptp(load.apparent_mass_interval) / 2.0 for load in loads])
    low, high = np.transpose([load.mass_interval for load in loads])
    yield share(f"{name}: the interval holds", list(np.abs(errors) <= reaches), 0.9)
    yield spread(f"{name}: error", 1e3 * errors, "g")
    yield spread(f"{name}: half-width", 1e3 * reaches, "g")
    yield share(f"{name}: so does the own mass's", list((low <= masses) & (masses <= high)), 0.9)
    yield spread(f"{name}: its half-width", 500.0 * (high - low), "g")
    yield share(f"{name}: a hose is seen", [load.lift.is_shown for load in loads], None)
    yield share(f"{name}: a payload is found", [each.payload.mass != 0 for each in found], None)
    yield share(f"{name}: flagged", [each.flagged for each in found], None)


def real(folder: Path) -> Iterator[Figure]:
    """Each run alone against the nominal runs' baseline. The masses are only a second estimate."""
    arm, nominal = load_arm("panda"), [open_log(path) for path in sorted(folder.glob("nominal_*"))]
    baseline = commission_on_logs(arm, nominal, Settings(), None).baseline
    twin, masses = Twin.unchanged(arm, baseline), np.repeat(PANDA_LOADS, 2).tolist()
    paths = [folder / f"load{k}_{motion}.csv" for k in range(len(PANDA_LOADS)) for motion in "ab"]
    runs = [load_rows([open_log(path)], arm, baseline.conditioning).rows for path in paths]
    weighed = [weigh(twin, rows) for rows in runs]
    near = list(np.abs(np.subtract([each.payload.mass for each in weighed], masses)) <= 0.1)
    reach = np.median([np.ptp(each.payload.apparent_mass_interval) / 2.0 for each in weighed])
    yield share("weigh: within 0.1 kg", near, 0.9)
    yield at_most("weigh: median half-width", float(reach), 0.15, " kg")
    yield from _of_masses("weigh", weighed, masses)
    yield from _of_masses("calibrate", [calibrate(twin, rows) for rows in runs], masses)


def ordinary(roughness: float, seeds: range) -> Iterator[Figure]:
    """Gains within 3 %, encoders within 0.25°, a base within 1°, tools up to the rated load."""
    trials = list(weighings(roughness, seeds))
    for fit in (weigh, calibrate):
        found = [fit(trial.twin, trial.rows) for trial in trials]
        yield from _of_masses(fit.__name__, found, [trial.tool[0] for trial in trials])
        centres = np.array([inertia.centre_of_mass(trial.tool) for trial in trials])
        low, high = np.transpose([each.payload.com_interval for each in found], (2, 0, 1))
        held = (low <= centres) & (centres <= high)
        yield share(f"{fit.__name__}: the centre's intervals hold", list(held.ravel()), 0.9)


def hose(roughness: float, seeds: range) -> Iterator[Figure]:
    """The tool comes with a hose of 1, 2 or 4 N/m that pulls upwards. The last adoption counts."""
    runs = [adopted_with_a_hose(seed, roughness, 2.0 ** (seed % 3)) for seed in seeds]
    last = [run[-1] for run in runs if run]
    yield share("with a hose: a tool is adopted", list(map(bool, runs)), None)
    intervals = [each.payload.mass_interval for each in last]
    held = [low < TOOL[0] < high for low, high in intervals]
    yield share("with a hose: the mass's interval holds", held, 0.9)
    yield spread("with a hose: its half-width", 500.0 * np.ptp(intervals, axis=1), "g")
    yield share("with a hose: flagged", [each.flagged for each in last], None)


def by_hand(seeds: range) -> Iterator[Figure]:
    """Twelve poses bare and twelve with a tool of 0.3 to 2.5 kg, as owners might go about it."""
    for habit in HABITS:
        trials = [weighed_by_hand(seed, habit) for seed in seeds]
        found, masses = zip(*trials, strict=True)
        errors = np.subtract([each.payload.apparent_mass for each in found], masses)
        reaches = np.array([np.ptp(each.payload.apparent_mass_interval) / 2.0 for each in found])
        good = (np.abs(errors) <= 0.1) & (reaches <= 0.15)
        yield share(f"{habit}: within 0.1 kg and ±0.15 kg", list(good), 0.9)
        yield share(f"{habit}: the interval holds", list(np.abs(errors) <= reaches), 0.9)
        yield spread(f"{habit}: error", 1e3 * errors, "g")
        yield spread(f"{habit}: half-width", 1e3 * reaches, "g")
        yield share(f"{habit}: flagged", [each.flagged for each in found], None)


@click.command()
@click.argument("cases", nargs=-1, type=click.Choice(["real", "ordinary", "hose", "by-hand"]))
@click.option("--more-logs", type=Path, envvar="SIMGAP_MORE_LOGS", show_envvar=True)
@click.option("--seed", default=1000, help="Of the first simulated arm.")
@click.option("--arms", default=60, show_default=True, help="Simulated, of each roughness.")
def main(cases: tuple[str, ...], more_logs: Path | None, seed: int, arms: int) -> None:
    """Run the named CASES, or all."""
    print_header()
    with threadpool_limits(1):
        if "real" in cases or not cases:
            if more_logs is None or not (more_logs / "panda_loads").is_dir():
                click.echo("Skipping 'real': SIMGAP_MORE_LOGS holds no panda_loads.", err=True)
            else:
                print_figures("real Panda", real(more_logs / "panda_loads"))
        if "by-hand" in cases or not cases:
            if NO_MODELS:
                click.echo(f"Skipping 'by-hand': {NO_MODELS}", err=True)
            else:
                print_figures("by hand", by_hand(range(seed, seed + arms)))
        for case in (ordinary, hose):
            if case.__name__ in cases or not cases:
                for name, roughness in (("quiet arms", QUIET), ("rough arms", ROUGH)):
                    print_figures(name, case(roughness, range(seed, seed + arms)))


if __name__ == "__main__":
    main()

"""`python -m benchmarks.cell`: parts, presses, wipes and lasting changes in a simulated cell."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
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
from rigs.real_logs import LONG_LOGS, SHORT_LOGS, halves, read, with_tool_torque
from rigs.watching import ARMS, Run, commissioned, watch
from simgap_ros.arrays import Array
from simgap_ros.model.load import load_arm
from simgap_ros.monitoring.events import Event, Part
from simgap_ros.monitoring.memory import Memory
from simgap_ros.settings import Settings
from simgap_ros.simulation.cell import Cell
from simgap_ros.simulation.rough_arm import ORDINARY_ERRORS, QUIET, ROUGH
from simgap_ros.simulation.scene import Contact, Friction, Hose, Load, Scene

ROUGHNESS = {"rough": ROUGH, "quiet": QUIET}
BOTH = Settings(expect="parts,contact")
_TELLING_TIME = 1.0  # s within which a carry is told, and in which a part may show as a force


@dataclass(frozen=True)
class Site:
    """One simulated arm in its cell."""

    robot: str
    roughness: str
    seed: int
    rate: float
    relaxing: float
    sensor_errors: bool

    @property
    def own_seed(self) -> int:
        """Or the robots would share their faults and their parts."""
        return len(ARMS) * self.seed + ARMS.index(self.robot)

    def cell(self) -> Cell:
        errors = ORDINARY_ERRORS if self.sensor_errors else None
        arm, roughness = load_arm(self.robot), ROUGHNESS[self.roughness]
        return Cell(
            arm, self.own_seed, roughness, rate=self.rate, relaxing=self.relaxing, errors=errors
        )

    def moment(self, earliest: float, latest: float) -> float:
        return np.random.default_rng(self.own_seed).uniform(earliest, latest)


@cache
def _commission(site: Site) -> Memory:
    cell = site.cell()
    return commissioned(cell.arm, cell.wave())


@dataclass(frozen=True)
class Trial:
    sites: Sequence[Site]
    seconds: float | None  # in place of each long case's own length
    verbose: bool

    def runs(
        self,
        script: Callable[[Cell, Site], Scene],
        settings: Settings | None = None,
        traced: bool = False,
    ) -> list[tuple[Scene, Run]]:
        runs = []
        for site in self.sites:
            cell = site.cell()
            cell.rough.restart(0.0)  # past the offsets that it was commissioned with
            scene = script(cell, site)
            run = watch(_commission(site), scene, settings, rivals=False, traced=traced)
            runs.append((scene, run))
            if self.verbose:
                title = f"{site.robot}, {site.roughness}, seed {site.seed}"
                print_story(title, run, _truth(scene, run))
        return runs


def _truth(scene: Scene, run: Run) -> Iterator[tuple[float, str]]:
    weighed = dict(match_carries(scene, run)[0])
    for change in scene.changes:
        until = f" until {change.end:.2f}" if np.isfinite(getattr(change, "end", np.inf)) else ""
        match change:
            case Load() if change in weighed:
                event = weighed[change]
                part = event and event.part
                verdict = "MISSED" if part is None else f"{1e3 * (part.mass - change.mass):+.0f} g"
                verdict += " OFF" * bool(part and not _accurate(change, part))
                verdict += " UNCOVERED" * bool(part and not _covers(part, change.mass))
                yield change.start, f"{change.mass:.3f} kg{until}: {verdict}"
            case Load():
                yield change.start, f"{change.mass:.3f} kg{until}"
            case Contact():
                yield change.start, f"{change.kind} of {np.linalg.norm(change.force):.0f} N{until}"
            case _:
                yield change.start, str(change)


def _during(event: Event, start: float, end: float) -> bool:
    """Whether this span and the event's own overlap by a third of each."""
    onset = event.time if event.onset is None else event.onset
    last = event.time if event.part is None else event.part.end
    return min(last, end) - max(onset, start) > max((end - start) / 3.0, (last - onset) / 3.0)


def match_carries(scene: Scene, run: Run) -> tuple[list[tuple[Load, Event | None]], list[Event]]:
    """Each part with its carry, and the carries left over. The run's end may cut one short."""
    strays, pairs = run.of_kind("carry"), []
    for load in (change for change in scene.changes if isinstance(change, Load)):
        if np.isfinite(load.end):
            event = next((each for each in strays if _during(each, load.start, load.end)), None)
            strays = [each for each in strays if each is not event]
            if load.end + _TELLING_TIME < scene.duration:
                pairs.append((load, event))
    return pairs, strays


def _accurate(load: Load, part: Part) -> bool:
    return abs(part.mass - load.mass) <= max(0.04, 0.04 * load.mass)


def _covers(part: Part, mass: float) -> bool:
    return part.mass_interval[0] <= mass <= part.mass_interval[1]


def _count(runs: Sequence[tuple[Scene, Run]], kind: str) -> int:
    return sum(len(run.of_kind(kind)) for _, run in runs)


def _weighing(runs: Sequence[tuple[Scene, Run]]) -> Iterator[Figure]:
    matches = [match_carries(*each) for each in runs]
    pairs = [pair for each, _ in matches for pair in each]
    told = [(load, event.part, event.time) for load, event in pairs if event and event.part]
    good = [bool(event and event.part and _accurate(load, event.part)) for load, event in pairs]
    yield share("Parts within 40 g or 4 %", good, 0.95)
    yield share("Intervals that hold", [_covers(part, load.mass) for load, part, _ in told], 0.9)
    yield share("Told within 1 s", [time <= load.end + _TELLING_TIME for load, _, time in told])
    yield spread("Error", (1e3 * (part.mass - load.mass) for load, part, _ in told), "g")
    yield spread("Half-width", (500.0 * np.ptp(part.mass_interval) for _, part, _ in told), "g")
    yield none("Stray carries", sum(len(strays) for _, strays in matches))
    yield none("Unexplained", _count(runs, "unexplained"))


def parts(trial: Trial) -> Iterator[Figure]:
    """Forty parts, each held for 3 s, with the default settings."""
    runs = trial.runs(lambda cell, _: cell.work(trial.seconds or 450.0))
    yield from _weighing(runs)
    closings = [
        sum(alarm.alarm_id in event.closes for event in run.events)
        for scene, run in runs
        for alarm in run.of_kind("alarm", end=scene.duration - 5.0)
    ]
    yield share("Alarms closed exactly once", [count == 1 for count in closings])


def routine(trial: Trial) -> Iterator[Figure]:
    """An hour of parts, presses and wipes, all expected."""
    length = trial.seconds or 3600.0
    runs = trial.runs(lambda cell, _: cell.work(length, presses=True, wipes=True), BOTH)
    alarms, cycles = _count(runs, "alarm"), sum(len(scene.parts) for scene, _ in runs)
    rate = f"{alarms} in {cycles} cycles: {1000 * alarms / cycles:.1f} per thousand"
    yield Figure("Alarms", rate, "0", alarms == 0)
    yield none("Calibrations", _count(runs, "calibration"))
    weighed, peaks = 0, []
    for scene, run in runs:
        carries, contacts = run.of_kind("carry"), run.of_kind("contact")
        for true in (each for each in scene.contacts if each.end + 2.0 < scene.duration):
            weighed += any(_during(event, true.start, true.end) for event in carries)
            told = [e.peak_force or 0.0 for e in contacts if _during(e, true.start, true.end)]
            peak = np.hypot(1.0, true.drag) * np.linalg.norm(true.force)
            peaks.append(max(told, default=np.inf) - peak)
    yield none("Contacts weighed as parts", weighed)
    yield share("Contacts reported", list(np.isfinite(peaks)), None)
    yield spread("Error of the peak force", peaks, "N", 1)
    yield from _weighing(runs)


def _lasting(trial: Trial, change: Callable[[float, Site], Load | Friction]) -> Iterator[Figure]:
    def script(cell: Cell, site: Site) -> Scene:
        start = site.moment(35.0, 51.0)  # anywhere in a cycle
        return cell.work(start + 62.0, [change(start, site)], presses=True, wipes=True)

    early, alarms, adoptions, errors, right = 0, [], [], [], []
    for site, (scene, run) in zip(trial.sites, trial.runs(script, BOTH), strict=True):
        start = scene.duration - 62.0
        true = change(start, site)
        group, mass = (
            ("link7", true.mass) if isinstance(true, Load) else (f"joint{true.joint + 1}", 0.0)
        )
        early += len(run.of_kind("alarm", end=start))
        alarms.append(min((e.time for e in run.of_kind("alarm", start)), default=np.inf) - start)
        time, found = ([(np.inf, np.inf)] + run.adoptions(start, start + 60.0))[-1]
        results = [e.calibration for e in run.of_kind("calibration", start, start + 60.0)]
        support = set(results[-1].support) if results and results[-1] else set()
        adoptions.append(time - start)
        errors.append(found - mass)
        right.append(support - {"link7"} == {group} - {"link7"} and abs(errors[-1]) <= 0.04)
    yield none("Alarms before the change", early)
    yield share("An alarm within 30 s", [delay <= 30.0 for delay in alarms])
    yield share("The right calibration within 60 s, to 40 g", right)
    yield spread("Time to the alarm", alarms, "s", 1)
    yield spread("Time to the calibration", adoptions, "s", 1)
    yield spread("Error of the mass", 1e3 * np.array(errors), "g")


def tool(trial: Trial) -> Iterator[Figure]:
    """0.4 kg more tool amid the routine."""
    return _lasting(trial, lambda start, _: Load(start, mass=0.4))


def friction(trial: Trial) -> Iterator[Figure]:
    """0.8 N m more friction amid the routine, on a joint that goes with the seed."""
    return _lasting(trial, lambda start, site: Friction(start, site.own_seed % 7, 0.8))


def hose(trial: Trial) -> Iterator[Figure]:
    """A hose starts to pull, and 0.5 kg comes a minute later. No parts, and default settings."""

    def script(cell: Cell, site: Site) -> Scene:
        start = site.moment(20.0, 32.0)
        return cell.work(start + 102.0, [Hose(start), Load(start + 60.0, mass=0.5)], parts=False)

    as_load, alarms, adoptions, errors = 0, [], [], []
    for scene, run in trial.runs(script):
        start = scene.changes[1].start - 0.05  # its weight comes on over 0.1 s
        as_load += len(run.of_kind("carry"))
        as_load += sum(abs(mass) > 0.04 for _, mass in run.adoptions(end=start))
        alarms.append(min((e.time for e in run.of_kind("alarm", start)), default=np.inf) - start)
        time, mass = ([(np.inf, np.inf)] + run.adoptions(start, start + 40.0))[-1]
        adoptions.append(time - start)
        errors.append(mass - 0.5)
    yield none("The hose taken for a load", as_load)
    yield share("The tool's alarm within 2 s", [delay <= 2.0 for delay in alarms])
    yield share("Adopted within 40 s, to 80 g", [abs(error) <= 0.08 for error in errors])
    yield spread("Time to the calibration", adoptions, "s", 1)
    yield spread("Error of the mass", 1e3 * np.array(errors), "g")


def _force_errors(scene: Scene, time: Array, force: Array) -> tuple[Array, Array]:
    """N of error, free and in contact, but for the second after each grasp and release."""
    true = scene.wrench(time)[:, :3]
    loads = [change for change in scene.changes if isinstance(change, Load)]
    since = time[:, None] - np.ravel([(load.start, load.end) for load in loads])
    counted = ~((since > -0.05) & (since < _TELLING_TIME)).any(axis=1)
    error, touched = np.linalg.norm(force - true, axis=1), true.any(axis=1)
    return error[counted & ~touched], error[counted & touched]


def force(trial: Trial) -> Iterator[Figure]:
    """The force on the tool, amid parts, presses and wipes. Rests count as free motion."""
    length, trace, live = trial.seconds or 180.0, [], []
    for scene, run in trial.runs(
        lambda cell, _: cell.work(length, presses=True, wipes=True), BOTH, traced=True
    ):
        time = np.array([point.time for point in run.trace])
        wrench = np.array([np.full(6, np.nan) if p.wrench is None else p.wrench for p in run.trace])
        trace.append(_force_errors(scene, time, wrench[:, :3]))
        time = np.concatenate([each.time for each in run.wrenches])
        wrench = np.concatenate([each.wrench for each in run.wrenches])
        turn = scene.arm.flange_pose(scene.motion.at(time).position)[:, :3, :3]
        live.append(_force_errors(scene, time, np.einsum("sab,sb->sa", turn, wrench[:, :3])))
    for name, errors in (("Trace", trace), ("At 100 Hz", live)):
        free, touched = zip(*errors, strict=True)
        for title, runs, level in (
            ("free, 90th percentile", free, 90),
            ("contact, median", touched, 50),
        ):
            figure = at_most(f"{name}: {title}", np.percentile(np.hstack(runs), level), 1.0, " N")
            worst = max(np.percentile(run, level) for run in runs)
            yield figure._replace(measured=f"{figure.measured}; worst run {worst:.2f} N")


def push(trial: Trial) -> Iterator[Figure]:
    """A slow push of 15 N for 4 to 6 s on an arm at rest: on the tool, then on the forearm."""
    for name, link in (("Tool", None), ("Forearm", 4)):

        def script(cell: Cell, site: Site, link: int | None = link) -> Scene:
            direction = np.random.default_rng(site.own_seed).normal(size=3)
            force = tuple(15.0 * direction / np.linalg.norm(direction))
            end = 10.0 + site.moment(2.5, 4.5)
            return cell.rest(35.0, [Contact(10.0, end, force, link=link, ramp=1.5)])

        told = [
            [
                event.kind
                for event in run.events
                if event.kind not in ("confirmed", "warning", "undecided")
            ]
            for _, run in trial.runs(script)
        ]
        yield share(f"{name}: one alarm, one contact", [t == ["alarm", "contact"] for t in told])


def real_parts(logs: Path, verbose: bool) -> Iterator[Figure]:
    """The torque of 0.8 kg for 3 s, at three onsets in each half of each moving log."""
    for title, source in (LONG_LOGS | SHORT_LOGS).items():
        arm, samples = read(logs, *source)
        told: list[Part | None] = []
        for memory, half in halves(arm, samples):
            for onset in np.linspace(half.time[0] + 2.5, half.time[-1] - 4.5, 3):
                moved = np.ptp(half.between(onset, onset + 3.0).position, axis=0).max()
                if moved > 0.05:
                    batch = with_tool_torque(arm, half, onset, 0.8, onset + 3.0)
                    run = watch(memory, [batch.between(0.0, onset + 6.0)], rivals=False)
                    carries = [e for e in run.of_kind("carry") if _during(e, onset, onset + 3.0)]
                    told.append(carries[0].part if carries else None)
                    if verbose:
                        print_story(title, run, [(onset, "0.8 kg for 3 s")])
        found = [part for part in told if part]
        yield share(f"{title}: weighed", [part is not None for part in told])
        yield share(f"{title}: intervals that hold", [_covers(part, 0.8) for part in found], 0.9)
        yield spread(f"{title}: error", (1e3 * (part.mass - 0.8) for part in found), "g")
        yield spread(f"{title}: half-width", (500 * np.ptp(p.mass_interval) for p in found), "g")


CASES = {case.__name__: case for case in (parts, routine, tool, friction, hose, force, push)}


@click.command()
@click.argument("cases", nargs=-1, type=click.Choice([*CASES, "real"]))
@click.option("--seed", default=1000, help="The first.")
@click.option("--seeds", default=3, help="How many, for each robot and roughness.")
@click.option("--robot", "robots", multiple=True, default=ARMS, type=click.Choice(ARMS))
@click.option("--arm", "arms", multiple=True, default=[*ROUGHNESS], type=click.Choice([*ROUGHNESS]))
@click.option("--seconds", type=float, help="Of each run of parts, routine and force.")
@click.option("--rate", default=100.0, help="Of the samples, in Hz.")
@click.option("--relaxing", default=0.3, help="0: friction stays at a stop. 1: it takes any value.")
@click.option("--sensor-errors", is_flag=True, help="Gains to 3 %, encoders to 0.25°, tilt to 1°.")
@click.option("--logs", type=Path, default=Path("../shared/logs"), help="The public logs' folder.")
@click.option("--verbose", is_flag=True, help="Print each run's events among the truth.")
def main(
    cases: tuple[str, ...],
    seed: int,
    seeds: int,
    robots: tuple[str, ...],
    arms: tuple[str, ...],
    seconds: float | None,
    rate: float,
    relaxing: float,
    sensor_errors: bool,
    logs: Path,
    verbose: bool,
) -> None:
    """Run the named CASES, or all of them."""
    print_header()
    with threadpool_limits(1):
        for name in cases or (*CASES, "real"):
            if name == "real" and not logs.is_dir():
                click.echo(f"Skipping 'real': the public logs are not in {logs}.", err=True)
            elif name == "real":
                print_figures(name, real_parts(logs, verbose))
            for arm in arms if name in CASES else ():
                sites = [
                    Site(robot, arm, each, rate, relaxing, sensor_errors)
                    for each in range(seed, seed + seeds)
                    for robot in robots
                ]
                print_figures(f"{name}, {arm}", CASES[name](Trial(sites, seconds, verbose)))


if __name__ == "__main__":
    main()

"""Flange error in closed loop on motions that were not fitted: a lab, a real Panda and a peer."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import mujoco
import numpy as np

from benchmarks.table import Figure, at_most, print_figures, print_header, share, spread
from rigs.lab import STEP, Lab
from rigs.servos import flange_rms, followed, held, true_figures
from simgap_ros.drives import reading
from simgap_ros.drives.identify import identify, identify_on
from simgap_ros.drives.mjcf import twin_text
from simgap_ros.drives.parameters import Known
from simgap_ros.drives.result import DrivenTwin
from simgap_ros.drives.servo import Structure, stock_servo
from simgap_ros.drives.stretches import targets
from simgap_ros.logs.log import Log
from simgap_ros.logs.open import open_log
from simgap_ros.model.arm import Arm
from simgap_ros.model.load import load_arm
from simgap_ros.signals.samples import Samples

_CLOSE = 0.6  # mm
_WARM_UP = 100  # steps that fill the delay of the peer's model; ours get none
_PANDA_SHARE = 0.4  # of the error of exact tracking


@click.command()
@click.option("--only", type=click.Choice(["lab", "panda", "peer"]))
@click.option("--seed", default=8000, show_default=True)
@click.option("--arms", default=40, show_default=True)
@click.option("--peer-arms", default=2, show_default=True, help="mujoco.sysid takes a minute each.")
@click.option("--commands", is_flag=True, help="Log the commanded torques too.")
def main(only: str | None, seed: int, arms: int, peer_arms: int, commands: bool) -> None:
    moves = sorted(Path(os.environ.get("SIMGAP_MORE_LOGS", "")).glob("panda_servo/*.csv"))
    if not moves:
        click.echo("The real Panda is skipped: SIMGAP_MORE_LOGS holds no panda_servo.", err=True)
    print_header()
    with TemporaryDirectory() as folder:
        if only in (None, "lab"):
            print_figures("Lab", _lab(range(seed, seed + arms), commands, Path(folder)))
        if only in (None, "panda") and moves:
            print_figures("Real Panda", _panda(moves))
        if only in (None, "peer"):
            for each in range(seed, seed + peer_arms):
                print_figures(f"Lab arm {each}, 4 s", _lab_beside_peer(each, Path(folder)))
            if moves:
                print_figures("Real Panda, one move left out", _panda_beside_peer(moves))


def _random_lab(seed: int) -> tuple[Lab, float]:
    rng = np.random.default_rng(seed)
    firmness, friction, armature = np.exp(rng.uniform(np.log([0.1, 0.5, 0.5]), np.log([2, 4, 4])))
    delay, robot = STEP * rng.integers(11), ("fr3", "iiwa14")[seed % 2]
    drives, gripper = (friction, armature), rng.choice([0.0, 0.73])
    return Lab(robot, seed, gripper=gripper, firmness=firmness, drives=drives, delay=delay), delay


def _waved(lab: Lab, folder: Path, commands: bool = False) -> Log:
    lab.wave(20)
    return open_log(lab.record().write(folder / "run.csv", 1, ("q_cmd", "tau_cmd")[: 1 + commands]))


def _other_work(lab: Lab) -> Samples:
    """From rest, as the twin starts."""
    lab.go(2.0)
    lab.record()
    lab.wave(6)
    lab.roam(5, 0.4)
    return lab.record().samples(commands=True)


def _model(twin: DrivenTwin) -> mujoco.MjModel:
    text = twin_text(twin.calibration.twin.arm, twin.simulated.coefficients, twin.servo)
    return mujoco.MjModel.from_xml_string(text)


def _error(arm: Arm, model: mujoco.MjModel, run: Samples, warm_up: int = 0) -> float:
    return flange_rms(arm, followed(model, run, warm_up), run.position)


def _lab(seeds: Sequence[int], commands: bool, folder: Path) -> Iterator[Figure]:
    errors, stock_errors, seconds, holding = [], [], [], []
    for seed in seeds:
        lab, delay = _random_lab(seed)
        arm, log, start = load_arm(lab.robot), _waved(lab, folder, commands), time.process_time()
        twin = identify(arm, [log]).twin
        seconds.append(time.process_time() - start)
        run, stock = (
            _other_work(lab),
            stock_servo(arm, arm.nominal, lab.stiffness, lab.damping, Structure()),
        )
        stock_model = mujoco.MjModel.from_xml_string(twin_text(arm, arm.nominal, stock))
        errors.append(_error(arm, _model(twin), run))
        stock_errors.append(_error(arm, stock_model, run))
        holding.append(held(twin.intervals, true_figures(lab, delay)))
    yield spread("Stock drives under the true gains", stock_errors, "mm", 1)
    yield spread("The twin", errors, "mm", 2)
    yield share(f"Arms within {_CLOSE} mm", [error <= _CLOSE for error in errors], 0.9)
    by_name = {
        name: np.concatenate([each[name] for each in holding]).tolist() for name in holding[0]
    }
    yield share("Intervals that hold", [x for each in by_name.values() for x in each], 0.9)
    yield from (share(f"Those of the {name}", each, None) for name, each in by_name.items())
    yield spread("CPU time for 20 s at 500 Hz, with the links", seconds, "s", 1)


def _panda(moves: Sequence[Path]) -> Iterator[Figure]:
    arm, ours, exact = load_arm("panda"), [], []
    for move in dict.fromkeys(path.stem[:-2] for path in moves):
        twin = identify(arm, [open_log(path) for path in moves if path.stem[:-2] != move]).twin
        runs = [open_log(path).read(arm) for path in moves if path.stem[:-2] == move]
        ours.append(np.mean([_error(arm, _model(twin), run) for run in runs]))
        exact.append(np.mean([flange_rms(arm, targets(run), run.position) for run in runs]))
        yield Figure(move, f"{ours[-1]:.2f} of {exact[-1]:.2f} mm, {ours[-1] / exact[-1]:.2f}×")
    ratio = float(np.linalg.norm(ours) / np.linalg.norm(exact))
    yield at_most("All moves, against exact tracking", ratio, _PANDA_SHARE, "×")


def _lab_beside_peer(seed: int, folder: Path) -> Iterator[Figure]:
    lab, _ = _random_lab(seed)
    logs = [_waved(lab, folder)]
    lab.wave(4)
    fitted = lab.record().samples(commands=True)
    fitted = Samples(fitted.time, fitted.position, fitted.torque, None, targets(fitted))
    return _beside_peer(load_arm(lab.robot), logs, [fitted], _other_work(lab))


def _panda_beside_peer(moves: Sequence[Path]) -> Iterator[Figure]:
    arm = load_arm("panda")
    left_out, *logs = (open_log(path) for path in moves[::2])
    return _beside_peer(arm, logs, [log.read(arm) for log in logs], left_out.read(arm))


def _beside_peer(
    arm: Arm, logs: Sequence[Log], fitted: Sequence[Samples], other: Samples
) -> Iterator[Figure]:
    """Both get the same links, from `logs`. Our time includes the intervals and two simulations."""
    from benchmarks.drives.peer_sysid import fit_by_sysid

    links = reading.links_of(logs, arm, None)[0]
    start = time.process_time()
    ours = _model(identify_on(links, fitted, Known()).twin)
    between = time.process_time()
    theirs = fit_by_sysid(arm, links.coefficients, fitted)
    seconds = between - start, time.process_time() - between
    errors = _error(arm, ours, other), _error(arm, theirs, other, _WARM_UP)
    faster = seconds[1] / seconds[0]
    timing = f"{seconds[0]:.2f} s against {seconds[1]:.0f} s, {faster:.0f}×"
    yield Figure("CPU time, against mujoco.sysid", timing, "10× faster", faster >= 10.0)
    exactness = f"{errors[0]:.2f} mm against {errors[1]:.2f} mm"
    yield Figure("Flange error", exactness, "no larger", errors[0] <= errors[1])


if __name__ == "__main__":
    main()

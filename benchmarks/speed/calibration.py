"""SAPC beside FIGAROH and mujoco.sysid, from the same samples in memory."""

from __future__ import annotations

import io
import time
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.speed import peer_figaroh, peer_sysid
from benchmarks.speed.figures import Figure, compared
from simgap_ros.calibration.sapc.calibrate import calibrate
from simgap_ros.model.arm import Arm
from simgap_ros.model.load import load_arm
from simgap_ros.signals.builder import build_rows
from simgap_ros.signals.samples import Samples
from simgap_ros.simulation.motion import WithRests, fourier_motion
from simgap_ros.simulation.plant import Plant
from simgap_ros.simulation.study import SWAP_TOOL
from simgap_ros.twin.twin import Twin

_SEEDS = (41, 42, 43, 44, 45)
_WARM_UP = (40, 4.0)  # seed and s of a first run, which only pays for the imports
_SETTLING = 1.0  # s that are left out while the arm gets going

# Loads the model, untimed, and gives the call that is timed, which returns the tool's mass.
Method = Callable[[Arm, Samples], Callable[[], float]]


def sapc(seconds: float) -> Iterator[Figure]:
    runs = [_samples(*_WARM_UP), *(_samples(seed, seconds) for seed in _SEEDS)]
    own_time, own_error = _measure(_prepare_sapc, runs)
    peers = {
        "FIGAROH": _measure(peer_figaroh.prepare, runs),
        "mujoco.sysid, last link": _measure(partial(peer_sysid.prepare, whole=True), runs),
        "mujoco.sysid, its mass and centre only": _measure(
            partial(peer_sysid.prepare, whole=False), runs
        ),
    }
    for name, (peer_time, peer_error) in peers.items():
        work = f"SAPC on {seconds:g} s at 500 Hz against {name}"
        figure = compared(f"{work}, CPU time", own_time, peer_time, "s", 0.1)
        faster = f"{peer_time / own_time:.3g}× faster"
        yield replace(figure, ratio=faster, required="at least 10× faster")
        yield compared("Their RMS mass errors", own_error, peer_error, "g")


def _arm() -> Arm:
    return load_arm("iiwa14", torque="motor")


def _samples(seed: int, seconds: float) -> Samples:
    arm = _arm()
    plant, motion = Plant(arm, seed=seed), WithRests(fourier_motion(arm, seed), [(0.0, 0.0)])
    plant.set_tool(SWAP_TOOL)
    plant.run(motion, _SETTLING)
    samples = plant.run(motion, seconds)[::2]
    return replace(samples, time=samples.time - samples.time[0])


def _measure(prepare: Method, runs: list[Samples]) -> tuple[float, float]:
    """Median CPU seconds and RMS error in g, of all runs but the first."""
    times, errors = [], []
    for samples in runs:
        weigh = prepare(_arm(), samples)
        began = time.process_time()
        with redirect_stdout(io.StringIO()):
            errors.append(1e3 * (weigh() - SWAP_TOOL[0]))
        times.append(time.process_time() - began)
    return float(np.median(times[1:])), float(np.sqrt(np.mean(np.square(errors[1:]))))


def _prepare_sapc(arm: Arm, samples: Samples) -> Callable[[], float]:
    return lambda: calibrate(Twin.unchanged(arm), build_rows(arm, samples)).payload.mass

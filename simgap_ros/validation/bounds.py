"""Bounds on the flange error, from the twin's own linearisation along the log."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.drives.following import STRIDE
from simgap_ros.simulation.controller import Gains
from simgap_ros.simulation.dynamics import flange_jacobian, torque_derivatives
from simgap_ros.validation.resimulation import Resimulator, Run, closed_loop_torque
from simgap_ros.validation.result import Bound, BoundName
from simgap_ros.validation.tracks import STEP, Track

LOOSEST_USABLE = 10.0  # times the measured error
_POSES = 60  # at which the closed loop is frozen
_RESPONSE_TIMES = np.geomspace(1e-3, 10.0, 120)  # s
_DECAY_SHARES = np.linspace(0.1, 0.9, 9)  # of the slowest mode's rate, tried as the envelope's
_PLOTTED = 400  # points


def lipschitz_bound(defect: float, lipschitz: float, time: Array) -> Array:
    """The state's error under a model error of at most `defect`: (δ/L)(e^(Lt) − 1)."""
    return defect / lipschitz * np.expm1(lipschitz * time)


def stable_bound(defect: float, overshoot: float, decay: float, time: Array) -> Array:
    """The error of a system whose response is within M·e^(−αt); it tends to (M/α)·δ."""
    return overshoot / decay * defect * -np.expm1(-decay * time)


def envelope(system: Array, inputs: Array, outputs: Array) -> tuple[float, float]:
    """M and α with ‖C·e^(At)·B‖ ≤ M·e^(−αt) for a stack of systems, and M/α least."""
    rates, modes = np.linalg.eig(system)
    slowest = -float(rates.real.max())
    if slowest <= 0.0:
        return np.inf, 1.0
    time = np.append(0.0, _RESPONSE_TIMES * max(1.0, 5.0 / slowest))
    # Shifted by the slowest rate, so that nothing underflows before it is weighted.
    growth = np.exp((rates + slowest) * time[:, None, None])[..., None, :]
    response = (outputs @ modes * growth @ np.linalg.solve(modes, inputs)).real
    peak = _norm(response).max(axis=1)
    decays = _DECAY_SHARES * slowest
    overshoots = np.max(peak * np.exp(np.outer(decays - slowest, time)), axis=1)
    best = np.argmin(overshoots / decays)
    return float(overshoots[best]), float(decays[best])


@dataclass(frozen=True, eq=False)
class Linearisation:
    """mass·ë + damping·ė + stiffness·e = defect, every `STRIDE` steps of the tracks.

    Dry friction is left out: it only ever draws two motions together.
    """

    stiffness: Array
    damping: Array
    mass: Array
    jacobian: Array  # mm/rad

    @classmethod
    def along(cls, twin: Resimulator, tracks: Sequence[Track]) -> Linearisation:
        states = [np.array([t.position, t.velocity, t.acceleration])[:, ::STRIDE] for t in tracks]
        state = np.concatenate(states, axis=1)
        stiffness, damping, mass = torque_derivatives(twin.arm, twin.coefficients, *state)
        return cls(
            stiffness,
            damping + np.diag(twin.drives.viscous),
            mass + np.diag(twin.drives.armature),
            1e3 * flange_jacobian(twin.arm, state[0]),
        )


def open_loop_bound(
    twin: Resimulator,
    tracks: Sequence[Track],
    linear: Linearisation,
    runs: Sequence[Run],
    tolerance: float,
) -> Bound:
    """Errors are measured by their kinetic energy, so that light and heavy joints compare.

    In the coordinates Lᵀq, with the mass matrix M = L·Lᵀ, the Lipschitz constant is
    √‖stiffness‖ + ‖damping‖. The Jacobian takes the bound to the flange, in m.
    """
    scale = np.linalg.inv(np.linalg.cholesky(linear.mass))
    unscale = np.swapaxes(scale, 1, 2)
    defects = np.concatenate([twin.defect(track, track.torque) for track in tracks])
    defect = float(_norm(scale @ defects[..., None]).max())
    spring, drag = (
        _norm(scale @ part @ unscale).max() for part in (linear.stiffness, linear.damping)
    )
    lipschitz = max(float(np.sqrt(spring) + drag), 1e-3)
    reach = float(_norm(linear.jacobian @ unscale).max())
    time, measured = _worst(runs)
    # The bound holds for the speeds' error, and the positions' is at most its integral.
    elapsed = time + STEP
    bound = reach * (lipschitz_bound(defect, lipschitz, elapsed) - defect * elapsed) / lipschitz
    constants = (
        f"L = {lipschitz:.3g} /s and a largest torque defect of {np.abs(defects).max():.3g} N m"
    )
    return _reported("lipschitz", time, bound, measured, tolerance, constants)


def closed_loop_bound(
    twin: Resimulator,
    tracks: Sequence[Track],
    linear: Linearisation,
    runs: Sequence[Run],
    tolerance: float,
    gains: Gains,
) -> Bound:
    """For the linearised error M·ë + (D + K_d)·ė + (K + K_p)·e = defect, seen as J·e in m."""
    defects = np.concatenate([twin.defect(track, closed_loop_torque(track)) for track in tracks])
    largest = np.maximum(np.abs(defects).max(axis=0), 1e-9)
    at = np.unique(np.linspace(0, len(linear.mass) - 1, _POSES).astype(int))
    mobility = np.linalg.inv(linear.mass[at])
    zero, one = np.zeros_like(mobility), np.broadcast_to(np.eye(len(largest)), mobility.shape)
    spring = mobility @ (linear.stiffness[at] + np.diag(gains.stiffness))
    drag = mobility @ (linear.damping[at] + np.diag(gains.damping))
    overshoot, decay = envelope(
        np.block([[zero, one], [-spring, -drag]]),
        np.block([[zero], [mobility * largest]]),
        np.block([linear.jacobian[at], 0.0 * linear.jacobian[at]]),
    )
    time, measured = _worst(runs)
    defect = float(np.linalg.norm(defects / largest, axis=1).max())
    bound = stable_bound(defect, overshoot, decay, time + STEP)
    constants = f"α = {decay:.3g} /s and a largest torque defect of {largest.max():.3g} N m"
    return _reported("stable_linear", time, bound, measured, tolerance, constants)


def _reported(
    name: BoundName, time: Array, bound: Array, measured: Array, tolerance: float, constants: str
) -> Bound:
    looseness = float(bound.max() / max(measured.max(), 1e-9))
    exceeded = bool(np.any(measured > bound))
    horizon = _leaves(time, bound, tolerance)
    if name == "lipschitz":
        horizon = min(horizon, float(time[-1]))  # It grows without end: claim only what was seen.
    usable = not exceeded and looseness <= LOOSEST_USABLE
    note = f"Its constants, {constants}, are estimates from this log. "
    if exceeded:
        note += "The measured error exceeds it, so the linearisation does not hold: do not use it."
    elif not np.isfinite(looseness):
        note += "These gains do not hold the twin in every pose, so there is no bound."
    else:
        note += f"The bound is {looseness:.3g} times the measured error" + (
            "." if usable else ": too loose to use."
        )
    # Each plotted point keeps the largest error since the one before.
    starts = np.unique(np.linspace(0, len(time) - 1, _PLOTTED).astype(int))
    ends = np.append(starts[1:] - 1, len(time) - 1)
    peaks = np.maximum.reduceat(measured, starts)
    return Bound(
        name,
        time[ends],
        bound[ends],
        peaks,
        tolerance,
        horizon,
        _leaves(time, measured, tolerance),
        looseness,
        usable,
        note,
        exceeded,
    )


def _worst(runs: Sequence[Run]) -> tuple[Array, Array]:
    """The time since a run began, and the largest flange error of any run at that time."""
    worst = np.zeros(max(len(run.flange) for run in runs))
    for run in runs:
        worst[: len(run.flange)] = np.maximum(worst[: len(run.flange)], run.flange)
    return np.arange(len(worst)) * STRIDE * STEP, worst


def _leaves(time: Array, error: Array, tolerance: float) -> float:
    """The last time before the error first exceeds the tolerance."""
    beyond = np.flatnonzero(error > tolerance)
    return float(time[max(beyond[0] - 1, 0)]) if len(beyond) else np.inf


def _norm(matrices: Array) -> Array:
    return np.linalg.norm(matrices, 2, axis=(-2, -1))

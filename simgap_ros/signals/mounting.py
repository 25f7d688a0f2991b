"""Notice that gravity does not point where the model says."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model.regressor import regressor
from simgap_ros.signals.probe import Probe

_SMALLEST_TILT = np.radians(3.0)  # real sensors on a level base mimic up to 2°
_SURE = 30.0  # χ² of the two sideways components of gravity
_CLEAR = 3.0  # m/s², the standard deviation below which gravity's presence is known
_INERTIA = (0.35, 2.3)  # gain relative to the weight's; half or twice the rate gives 0.25 or 4
_STRENGTH = (0.6, 1.6)  # of the Earth's; a fit outside is no tilt, but something else


@dataclass(frozen=True, eq=False)
class Mounting:
    """The torque as a gain times the model's inertial torque, plus that of a free gravity."""

    inertial_gain: float
    inertial_deviation: float
    gravity: Array  # m/s², times the torque's sign
    covariance: Array

    @property
    def sign(self) -> int | None:
        """The inertial torque's sign, which alone tells a hanging arm from an inverted sensor."""
        clear = max(0.5, 4.0 * self.inertial_deviation) < abs(self.inertial_gain) < 2.0
        return int(np.sign(self.inertial_gain)) if clear else None

    def time_scale_error(self, stated: Array) -> str | None:
        """Whether the motion seems timed "slower" or "faster" than its inertial torque says."""
        weight = np.linalg.norm(self.gravity) / (np.linalg.norm(stated) + 1e-9)
        inertia, doubt = abs(self.inertial_gain), 3.0 * self.inertial_deviation
        if not _STRENGTH[0] < weight < _STRENGTH[1]:
            return None
        slow = inertia - doubt > _INERTIA[1] * weight
        fast = inertia < _INERTIA[0] * weight and inertia + doubt < weight
        return "slower" if slow else "faster" if fast else None

    def lacks(self, stated: Array) -> bool:
        """Whether the arm's inertia shows in the torque, but clearly not its weight."""
        weightless = np.linalg.norm(self.gravity) < 0.3 * np.linalg.norm(stated)
        return bool(self.sign and weightless and np.trace(self.covariance) < _CLEAR**2)

    def tilted_from(self, stated: Array) -> bool:
        """Whether it is an earthly gravity in another direction. `stated` has the torque's sign.

        The evidence is dᵀΣ⁻¹d, for its part d across the stated one: m/s² in the base's axes.
        """
        strength = np.linalg.norm(self.gravity)
        if not _STRENGTH[0] < strength / 9.81 < _STRENGTH[1]:
            return False
        if not stated.any():
            return bool(self.gravity @ np.linalg.solve(self.covariance, self.gravity) > _SURE)
        along, *sideways = np.linalg.svd(stated[None])[2]
        across = np.array(sideways)
        off = across @ self.gravity
        evidence = off @ np.linalg.solve(across @ self.covariance @ across.T, off)
        upside_down = self.gravity @ stated < 0.0 and along @ self.covariance @ along < _CLEAR**2
        return bool(
            upside_down or (evidence > _SURE and np.linalg.norm(off) > _SMALLEST_TILT * strength)
        )


class GravityProbe:
    def __init__(self, probe: Probe) -> None:
        arm, position = probe.arm, probe.rows.position
        self._probe, self._links = probe, arm.layout.links
        rest = np.zeros_like(position)
        units = (regressor(replace(arm, gravity=axis), position, rest, rest) for axis in np.eye(3))
        self._units = np.array([probe.smooth(unit[:, :, self._links]) for unit in units])
        self._inertial = probe.regressor[:, :, self._links] - self._weight(arm.gravity)

    def fit(self) -> Mounting:
        """τ = k τ_inertial + Σᵢ gᵢ τ_weight(eᵢ), with g in m/s² along the world's axes eᵢ."""
        probe, links = self._probe, self._probe.arm.nominal[self._links]
        columns = [self._inertial @ links, *(self._units @ links)]
        answer = probe.ask(columns, prior=probe.heavy_prior, jackknife=True)
        value, covariance = answer.value, answer.covariance
        return Mounting(value[0], answer.deviation[0], value[1:], covariance[1:, 1:])

    def refined(self, sign: int, gravity: Array) -> Array:
        """Gravity in m/s², with the links' errors and the tool weighed in its own direction."""
        probe, nominal = self._probe, self._probe.arm.nominal[self._links]
        tilted, links = Probe(probe.arm, probe.rows), nominal
        for _ in range(4):
            gravity = 9.81 * gravity / np.linalg.norm(gravity)
            tilted.regressor[:, :, self._links] = self._inertial + self._weight(gravity)
            across = np.linalg.svd(gravity[None])[2][1:]
            target = sign * probe.torque - tilted.regressor[:, :, self._links] @ nominal
            answer = tilted.ask([self._weight(axis) @ links for axis in across], target)
            gravity = gravity + answer.value @ across
            links = nominal + answer.coefficients[self._links]
        return np.asarray(9.81 * gravity / np.linalg.norm(gravity))

    def _weight(self, gravity: Array) -> Array:
        return np.tensordot(gravity, self._units, axes=1)

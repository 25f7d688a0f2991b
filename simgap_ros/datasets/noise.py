"""The noise of torques that are logged at a camera's rate.

A controller that takes its targets in steps adds a ripple in proportion to the velocity v, and so
does a stamp that is a little off. Frames alias it to any frequency, so no filter takes it out.
Most of it is one acceleration g·v, and so a torque along the momentum p = M·v:

    Σ = diag(θ₀ + θ₁·stillness + θ₂·v² + θ₃·p²) + θ₄·p·pᵀ
"""

from __future__ import annotations

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.datasets.equations import Equations
from simgap_ros.model.arm import Arm
from simgap_ros.noise.process import NOISE_FLOOR
from simgap_ros.signals.probe import torque_scales
from simgap_ros.twin.priors import unmodelled_friction

FIRST_GUESS = np.array([0.1, 0.1, 0.5, 0.5, 1.0]) ** 2  # θ, from which it is learnt
_CLIPPED = 3.0  # standard deviations beyond which an error does not widen the noise further
_LARGEST = np.array([np.inf, np.inf, 12.0, 12.0, 12.0]) ** 2  # or a slow push would pass for ripple
_ROUNDS = 10
_AT_WORST = np.array([1.0, 1.0, 2.0, 2.0, 2.0]) ** 2
_ALL = slice(None)
_MISFIT = 0.4  # N m at the shoulder
_GEARS = 0.25  # of their friction, which gears add to that


def rough_figures(arm: Arm) -> Array:
    """θ of a real arm's misfit and stiction, without ripple."""
    scales, figures = torque_scales(arm), np.zeros((arm.joints, len(FIRST_GUESS)))
    geared = (unmodelled_friction(arm) + arm.drives("coulomb")) * (arm.torque == "motor")
    figures[:, 0] = _MISFIT**2 * scales / scales.max() + (_GEARS * geared) ** 2
    figures[:, 1] = geared**2
    return figures


class FrameNoise:
    def __init__(self, equations: Equations, figures: Array) -> None:
        """`figures` are θ, (joints, 5). θ₄ is the same for all joints."""
        self._equations, self.figures = equations, figures
        own = np.einsum("njk,jk->nj", equations.shapes, figures[:, :-1])
        self.own: Array = own + equations.edge + NOISE_FLOOR**2  # (n, joints) (N m)²
        self.ripple = float(np.sqrt(figures[0, -1]))  # 1/s, the deviation of g
        self._ripple, self._scale = equations.momentum * self.ripple, self.own**-0.5
        self._along = along = self._ripple * self._scale
        root = np.sqrt(1.0 + np.sum(along**2, axis=1, keepdims=True))
        self._shrinking = along / (root * (root + 1.0))

    @property
    def shared(self) -> Array:
        """θ₄·p·pᵀ, as (n, joints, joints)."""
        return self._ripple[:, :, None] * self._ripple[:, None]

    @property
    def at_worst(self) -> FrameNoise:
        """What a contact or a part must stand out from: a ripple's peaks can last for a second."""
        return FrameNoise(self._equations, self.figures * _AT_WORST)

    @property
    def without_ripple(self) -> FrameNoise:
        return FrameNoise(self._equations, self.figures * (_AT_WORST == 1.0))

    def at_least(self, floor: Array) -> FrameNoise:
        return FrameNoise(self._equations, np.maximum(self.figures, floor))

    def steadied(self, figures: Array) -> FrameNoise:
        """With the ripple as it is, and the rest as in these `figures`."""
        return FrameNoise(self._equations, np.hstack([figures[:, :2], self.figures[:, 2:]]))

    def ripple_in(self, errors: Array, others: Array) -> Array:
        """The mean of g·p given the `errors`, which also hold parts of the covariance `others`."""
        covariance = self.own[:, None] * np.eye(errors.shape[1]) + self.shared + others
        return (self.shared @ np.linalg.solve(covariance, errors[..., None]))[..., 0]

    def whitened(self, columns: Array, at: slice = _ALL) -> Array:
        """Σ^(−½) times the `columns` (n, joints, k) of the equations `at`."""
        scaled = columns * self._scale[at, :, None]
        return scaled - self._shrinking[at, :, None] * (self._along[at, None] @ scaled)

    def learnt(self, errors: Array, floor: Array) -> FrameNoise:
        """The likeliest θ ≥ `floor` for the `errors` (n, joints), which are NaN where unknown.

        Each step multiplies θ by the ratio of the two sides of its likelihood equation,
        Σ eᵀΣ⁻¹·∂Σ·Σ⁻¹e = Σ tr(Σ⁻¹·∂Σ), which keeps it positive.
        """
        known, every = ~np.isnan(errors[:, 0]), self._equations
        shapes, momentum, errors = (
            every.shapes[known].swapaxes(0, 1),
            every.momentum[known].T,
            errors[known].T,
        )
        fixed = every.edge[known].T + NOISE_FLOOR**2
        figures = np.maximum(self.figures, 1e-3 * FIRST_GUESS)  # one that has faded may come back
        for _ in range(_ROUNDS):
            precision = 1.0 / ((shapes @ figures[:, :-1, None])[..., 0] + fixed)
            along = momentum * precision
            power, moment = np.sum(along * momentum, axis=0), np.sum(along * errors, axis=0)
            rest = 1.0 / (1.0 + figures[0, -1] * power)
            expected = precision - figures[0, -1] * rest * along**2
            seen = (errors * precision - figures[0, -1] * rest * moment * along) ** 2
            own = np.stack([np.minimum(seen, _CLIPPED**2 * expected), expected], axis=1) @ shapes
            shared = (
                np.minimum((rest * moment) ** 2, _CLIPPED**2 * rest * power).sum(),
                rest @ power,
            )
            sums = np.dstack([own, np.tile(shared, (len(own), 1))]) + 1e-9
            figures = np.clip(figures * (sums[:, 0] / sums[:, 1]) ** 0.8, floor, _LARGEST)
        return FrameNoise(every, figures)

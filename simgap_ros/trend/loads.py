"""Cut a recording into spans of one flange load each, leaving contacts out.

The live loop does this too, but only against a commissioned twin, towards which it pulls its
estimates. A trend needs each recording read by itself, perhaps with no baseline at all.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.calibration.sapc.equations import PERIOD, Equations
from simgap_ros.calibration.sapc.whitening import robust_scale
from simgap_ros.gaussian import Gaussian, gram_of, posterior
from simgap_ros.model.arm import Arm
from simgap_ros.noise.process import NOISE_FLOOR
from simgap_ros.twin.friction import friction_matrix
from simgap_ros.twin.priors import unknown_tool_covariance
from simgap_ros.twin.twin import Twin

_ROUNDS = 3  # of cutting and fitting, after as many robust fits on even pieces
_STEP = 2  # equations between the places at which a span may begin
_SHORTEST, _LONGEST = 1.0, 15.0  # s of a span; a longer one is cut, which loses little
_OUTLIER = 2.0  # standard deviations, RMS over the joints, beyond which equations are left out
_USUAL_SPEED = 0.3  # rad/s
_ALIKE = 5.0  # consecutive equations that count as one, since their errors are correlated


@dataclass(frozen=True, eq=False)
class Spans:
    slices: list[slice]  # of the equations
    solution: Array  # x, with each span's load free
    residual: Array  # (equations, joints) N m, with those loads


def load_columns(arm: Arm) -> Array:
    """L, (columns, 10): a flange load z of unit prior covariance adds L z to the unknowns x."""
    columns = np.zeros((arm.layout.size + 1, 10))
    columns[arm.layout.link(-1)] = arm.flange_to_link @ np.linalg.cholesky(
        unknown_tool_covariance()
    )
    return columns


def without_load(gram: Array, load: Array) -> Array:
    """The Gram matrix with a load of its own marginalised: G − G L (LᵀG L + I)⁻¹ LᵀG."""
    cross = load.T @ gram[:-1]
    return gram - cross.T @ np.linalg.solve(cross[:, :-1] @ load + np.eye(10), cross)


def load_of(gram: Array, load: Array, solution: Array) -> Gaussian:
    """L z, what these equations add to the solution x."""
    return posterior(gram[:-1, :-1], gram[:-1, -1] - gram[:-1, :-1] @ solution, load)


def solve(grams: Sequence[Array], load: Array, root: Array) -> Array:
    """The posterior mean of x, whose prior has this root, where each span has a load of its own."""
    gram = np.sum([without_load(each, load) for each in grams], axis=0)
    return posterior(gram[:-1, :-1], gram[:-1, -1], root).mean


def held_friction(twin: Twin, solution: Array) -> Array:
    """What a still joint may hold, in N m. The Coulomb term alone trades off against the others."""
    return np.abs(
        friction_matrix(twin.arm.layout, _USUAL_SPEED) @ (twin.coefficients + solution[:-1])
    )


def find_spans(twin: Twin, equations: Equations, root: Array) -> Spans:
    """Alternate between fitting target = design (x + L z_span) and choosing the spans.

    `root` is a square root of x's prior covariance.
    """
    stacked, load = np.dstack([equations.design, equations.target]), load_columns(twin.arm)
    piece = round(_SHORTEST / PERIOD)
    slices = [slice(first, first + piece) for first in range(0, len(equations), piece)]
    spans = Spans(slices, np.zeros(len(root)), np.gradient(equations.target, axis=0))
    for number in range(2 * _ROUNDS):
        stiction = held_friction(twin, spans.solution)
        scale = np.maximum(robust_scale(spans.residual, equations.stillness), NOISE_FLOOR)
        weights = 1.0 / np.hypot(scale, stiction * equations.stillness)
        if number < _ROUNDS:
            excess = np.mean((spans.residual * weights) ** 2, axis=1, keepdims=True)
            weights = weights / np.maximum(excess / _OUTLIER**2, 1.0)
        else:
            left = equations.target - equations.design @ spans.solution
            # Mass and first moments are enough to tell loads apart.
            slices = _partition(np.dstack([equations.design @ load[:, :4], left]), weights)
        weighted = stacked * weights[..., None] / np.sqrt(_ALIKE)
        grams = [gram_of(weighted[span]) for span in slices]
        if not grams:
            return Spans([], spans.solution, spans.residual)
        solution = solve(grams, load, root)
        residual = equations.target - equations.design @ solution
        for span, gram in zip(slices, grams, strict=True):
            residual[span] -= equations.design[span] @ load_of(gram, load, solution).mean
        spans = Spans(slices, solution, residual)
    return spans


def _partition(stacked: Array, weights: Array) -> list[slice]:
    """The likeliest spans, by dynamic programming (optimal partitioning).

    With G = [A b]ᵀ[A b] of a span, its cost −2 log evidence is bᵀb − bᵀA (AᵀA + I)⁻¹ Aᵀb +
    log det(AᵀA + I). An equation that is left out costs as much as one at the outlier limit.
    """
    weighted = stacked * weights[..., None] / np.sqrt(_ALIKE)
    products = np.einsum("tja,tjb->tab", weighted, weighted)
    sums = np.cumsum(np.insert(products, 0, 0.0, axis=0), axis=0)[::_STEP]
    lengths = np.arange(*(round(time / PERIOD / _STEP) for time in (_SHORTEST, _LONGEST)))
    left_out = _STEP * stacked.shape[1] * _OUTLIER**2 / _ALIKE
    costs, begins = np.zeros(len(sums)), np.full(len(sums), -1)
    for end in range(1, len(sums)):
        starts = end - lengths[lengths <= end]
        # The factor's diagonal holds both the determinant and what the load leaves of bᵀb.
        factor = np.linalg.cholesky(sums[end] - sums[starts] + np.eye(5))
        diagonal = np.diagonal(factor, axis1=1, axis2=2)
        total = costs[starts] + diagonal[:, -1] ** 2 + 2.0 * np.log(diagonal[:, :-1]).sum(axis=1)
        costs[end] = costs[end - 1] + left_out
        if len(starts) and total.min() < costs[end]:
            costs[end], begins[end] = total.min(), starts[total.argmin()]
    slices, end = [], len(sums) - 1
    while end > 0:
        if begins[end] >= 0:
            slices.append(slice(_STEP * begins[end], _STEP * end))
        end = begins[end] if begins[end] >= 0 else end - 1
    return slices[::-1]

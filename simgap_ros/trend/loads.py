"""Cut a recording into spans of one flange load each, leaving contacts out.

The live loop does this too, but only against a commissioned twin, towards which it pulls its
estimates. A trend or a dataset needs each recording read by itself, perhaps with no baseline.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simgap_ros.arrays import Array, Indices
from simgap_ros.calibration.sapc.equations import PERIOD, Equations
from simgap_ros.calibration.sapc.whitening import robust_scale
from simgap_ros.gaussian import Gaussian, gram_of, posterior
from simgap_ros.model.arm import Arm
from simgap_ros.noise.process import NOISE_FLOOR
from simgap_ros.twin.friction import friction_matrix
from simgap_ros.twin.priors import unknown_tool_covariance
from simgap_ros.twin.twin import Twin

_ROUNDS = 3  # of cutting and fitting, after as many robust fits on even pieces
_STEP = 0.2  # s between the places at which a span may begin
SHORTEST_SPAN = 1.0  # s
_LONGEST_SPAN = 15.0  # s; a longer one is cut, which loses little
OUTLIER = 2.0  # standard deviations, RMS over the joints, beyond which equations are left out
_USUAL_SPEED = 0.3  # rad/s
ALIKE = 0.5  # s within which equations count as one, since their errors are correlated
_ENDS_AT_ONCE = 128  # which bounds the working memory


class SpanCause(NamedTuple):
    """What may act throughout a span: it adds `columns` · z, for z ~ N(0, I)."""

    columns: Array  # (equations, joints, k); with k = 0, nothing acts
    log_prior: float = 0.0


class Span(NamedTuple):
    at: slice  # of the equations
    cause: int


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
    return gram - cross.T @ np.linalg.solve(cross[:, :-1] @ load + np.eye(len(cross)), cross)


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
    piece = round(SHORTEST_SPAN / PERIOD)
    slices = [slice(first, first + piece) for first in range(0, len(equations), piece)]
    spans = Spans(slices, np.zeros(len(root)), np.gradient(equations.target, axis=0))
    for number in range(2 * _ROUNDS):
        stiction = held_friction(twin, spans.solution)
        scale = np.maximum(robust_scale(spans.residual, equations.stillness), NOISE_FLOOR)
        weights = 1.0 / np.hypot(scale, stiction * equations.stillness)
        if number < _ROUNDS:
            excess = np.mean((spans.residual * weights) ** 2, axis=1, keepdims=True)
            weights = weights / np.maximum(excess / OUTLIER**2, 1.0)
        else:
            left = equations.target - equations.design @ spans.solution
            # Mass and first moments are enough to tell loads apart.
            cause = SpanCause(equations.design @ load[:, :4] * weights[..., None])
            slices = [span.at for span in partition([cause], left * weights, PERIOD)]
        weighted = stacked * weights[..., None] * np.sqrt(PERIOD / ALIKE)
        grams = [gram_of(weighted[span]) for span in slices]
        if not grams:
            return Spans([], spans.solution, spans.residual)
        solution = solve(grams, load, root)
        residual = equations.target - equations.design @ solution
        for span, gram in zip(slices, grams, strict=True):
            residual[span] -= equations.design[span] @ load_of(gram, load, solution).mean
        spans = Spans(slices, solution, residual)
    return spans


def partition(
    causes: Sequence[SpanCause],
    residual: Array,
    period: float,
    longest: float = _LONGEST_SPAN,
) -> list[Span]:
    """The likeliest spans and their causes, by dynamic programming (optimal partitioning).

    A span costs −2·(log prior + log evidence) of its best cause. An equation that is left out costs
    as much as one at the outlier limit. Equations are `period` s apart, and whitened.
    """
    step, share = max(round(_STEP / period), 1), period / ALIKE
    edges = np.append(np.arange(0, len(residual) - step // 2, step), len(residual))
    lengths = np.arange(*(round(time / period / step) for time in (SHORTEST_SPAN, longest)))
    costs = np.array(
        [
            _span_costs(np.dstack([columns, residual]) * share**0.5, edges, lengths)
            - 2.0 * log_prior
            for columns, log_prior in causes
        ]
    )
    best, left_out = costs.min(axis=0), np.diff(edges) * residual.shape[1] * OUTLIER**2 * share
    totals, chosen = np.zeros(len(edges)), np.full(len(edges), -1)
    for end in range(1, len(edges)):
        options = totals[np.maximum(end - lengths, 0)] + best[end]
        totals[end], length = totals[end - 1] + left_out[end - 1], options.argmin()
        if options[length] < totals[end]:
            totals[end], chosen[end] = options[length], length
    spans, end = [], len(edges) - 1
    while end > 0:
        start = end - (lengths[chosen[end]] if chosen[end] >= 0 else 1)
        if chosen[end] >= 0:
            cause = int(costs[:, end, chosen[end]].argmin())
            spans.append(Span(slice(int(edges[start]), int(edges[end])), cause))
        end = start
    return spans[::-1]


def _span_costs(weighted: Array, edges: Indices, lengths: Indices) -> Array:
    """(ends, lengths): bᵀb − bᵀA·(AᵀA + I)⁻¹·Aᵀb + ln det(AᵀA + I), for each span of [A b].

    Gaussian elimination leaves the first two terms, and its pivots give the last. It runs on all
    spans at once, which is several times faster than a factorisation of each.
    """
    products = weighted.swapaxes(1, 2) @ weighted
    sums = np.cumsum(np.insert(products, 0, 0.0, axis=0), axis=0)[edges].transpose(1, 2, 0).copy()
    costs = np.full((len(edges), len(lengths)), np.inf)
    for first in range(0, len(edges), _ENDS_AT_ONCE):
        ends = np.arange(first, min(first + _ENDS_AT_ONCE, len(edges)))
        end, length = np.nonzero(ends[:, None] >= lengths)
        end += first
        start, determinant = end - lengths[length], np.ones(len(end))
        upper = [row[at:].take(end, 1) - row[at:].take(start, 1) for at, row in enumerate(sums)]
        for at, row in enumerate(upper[:-1]):
            pivot = np.maximum(row[0], 0.0) + 1.0
            determinant *= pivot
            for later, factor in enumerate(row[1:] / pivot, 1):
                upper[at + later] -= factor * row[later:]
        costs[end, length] = upper[-1][0] + np.log(determinant)
    return costs

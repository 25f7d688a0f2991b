"""Gram matrices of blocks of time, with the nuisances integrated out. Selection sees only these.

Whitened, the equations read y = A·x + B·F·z + ε, with a step x, and standard normal nuisances z and
noise ε. With W = (I + B·F·FᵀBᵀ)⁻¹, the step has the Gram matrix AᵀW·A and the moment AᵀW·y.
"""

from __future__ import annotations

from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.gaussian import Gaussian, gram_of, log_evidence, posterior

FOLDS = 8  # blocks of time: each outlasts the noise's memory, even in a fit of a few seconds


class Marginal(NamedTuple):
    """A step x in the coefficients has the log-likelihood momentᵀx − ½xᵀ·gram·x."""

    gram: Array
    moment: Array
    gain: Array  # the likeliest nuisances are gain @ [−x, 1]
    evidence: float  # nats by which the nuisances alone beat noise alone


class Grams:
    def __init__(self, whitened: Array, nuisance_root: Array, size: int) -> None:
        """`whitened` (equations, joints, columns) ends with the design and the target.

        It begins with the `size` columns of a step, which are the design's own unless given apart.
        """
        self._size = size
        self._blocks = np.array([gram_of(part) for part in np.array_split(whitened, FOLDS)])
        self._whole = self._blocks.sum(axis=0)
        self._marginalise(nuisance_root)

    def given(self, nuisance_root: Array) -> Grams:
        """The same data under other nuisances."""
        other = copy(self)
        other._marginalise(nuisance_root)
        return other

    def also_given(self, root: Array) -> Grams:
        """The same data under more nuisances, whose root covers the design's last columns."""
        rest = len(self.nuisance_root) - len(root)
        return self.given(np.hstack([self.nuisance_root, np.pad(root, [(rest, 0), (0, 0)])]))

    def evidence(self, root: Array) -> float:
        """Nats for a step `root`·z and the nuisances, against noise alone."""
        return self._all.evidence + log_evidence(root.T @ self.gram @ root, self.moment @ root)

    def solution(self, step: Array) -> Array:
        """The step plus the nuisances' likeliest values, in the columns of the design."""
        solution = self._all.gain @ np.append(-step, 1.0)
        solution[: self._size] += step
        return solution

    def nuisances(self, root: Array) -> Gaussian:
        """Their posterior in the columns of the design, beside a step `root`·z."""
        columns, own = len(self._whole) - 1, self.nuisance_root
        own = np.pad(own, [(columns - len(own), 0), (0, 0)])
        both = np.hstack([np.pad(root, [(0, columns - len(root)), (0, 0)]), own])
        standard = posterior(both.T @ self._whole[:-1, :-1] @ both, self._whole[-1, :-1] @ both)
        return standard.mapped(np.pad(self.nuisance_root, [(0, 0), (root.shape[1], 0)]))

    def held_out(self, root: Array) -> tuple[Array, float]:
        """For each block the solution fitted without it, and their whole squared error on them.

        The step's prior is `root` times a standard normal vector.
        """
        gram, moment, gain, _ = self._without_each
        steps = posterior(root.T @ gram @ root, moment @ root).mean @ root.T
        nuisances = gain @ np.column_stack([-steps, np.ones(FOLDS)])[..., None]
        weights = np.zeros(self._blocks.shape[:2])
        weights[:, -1 - gain.shape[1] : -1], weights[:, -1] = nuisances[..., 0], -1.0
        weights[:, : self._size] += steps
        error = float(np.sum(weights[:, None] @ self._blocks @ weights[..., None]))
        nuisances[:, : self._size, 0] += steps
        return nuisances[..., 0], error

    def dispersion(self, root: Array) -> Array:
        """By coefficient, the variance among blocks over that which the noise model expects."""
        step, covariance = posterior(self.gram, self.moment, root)
        others, wider = posterior(*self._without_each[:2], root)
        wider = np.maximum(wider.diagonal(axis1=1, axis2=2), np.finfo(float).tiny)
        moved, expected = (others - step) ** 2 / wider, 1.0 - np.diag(covariance) / wider
        return moved.sum(axis=0) / np.maximum(expected.sum(axis=0), 1e-3)

    @cached_property
    def _without_each(self) -> Marginal:
        """Stacked by the block that is left out."""
        parts = [self._marginal(self._whole - block) for block in self._blocks]
        return Marginal._make(np.array(part) for part in zip(*parts, strict=True))

    def _marginalise(self, nuisance_root: Array) -> None:
        self.nuisance_root = nuisance_root
        self._all = self._marginal(self._whole)
        self.gram, self.moment = self._all.gram, self._all.moment
        vars(self).pop("_without_each", None)

    def _marginal(self, products: Array) -> Marginal:
        """The Schur complement of the nuisances in the products [A B y]ᵀ[A B y]."""
        root, size = self.nuisance_root, self._size
        design = slice(-1 - len(root), -1)
        rows = root.T @ products[design]
        cross = np.hstack([rows[:, :size], rows[:, -1:]])
        precision = np.eye(root.shape[1]) + rows[:, design] @ root
        weights = np.linalg.solve(precision, cross)
        evidence = 0.5 * float(cross[:, -1] @ weights[:, -1] - np.linalg.slogdet(precision)[1])
        taken = cross[:, :-1].T @ weights
        gram, moment = products[:size, :size] - taken[:, :-1], products[:size, -1] - taken[:, -1]
        return Marginal(0.5 * (gram + gram.T), moment, root @ weights, evidence)

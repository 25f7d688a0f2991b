"""Gram matrices of blocks of time, with the nuisances integrated out. Selection sees only these."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from simgap_ros.arrays import Array

FOLDS = 8


class Grams:
    """`gram` and `moment` give a step x in the coefficients the log-likelihood mᵀx − ½xᵀGx."""

    def __init__(self, whitened: Array, nuisance_root: Array) -> None:
        """`whitened` is (equations, joints, columns): coefficients, the delay, then the target."""
        self._size = whitened.shape[2] - 2
        self._root = nuisance_root
        flat = [part.reshape(-1, part.shape[2]) for part in np.array_split(whitened, FOLDS)]
        self._blocks = np.array([part.T @ part for part in flat])
        self._whole = self._blocks.sum(axis=0)
        self._gain, self.gram, self.moment = self._marginal(self._whole)

    def solution(self, step: Array) -> Array:
        """The step plus the nuisances' likeliest values, in the columns of the design."""
        return _with_nuisances(step, self._gain)

    def held_out(self, root: Array) -> tuple[Array, Array]:
        """For each block, the solution fitted without it and its squared error on it.

        The step's prior is `root` times a standard normal vector.
        """
        solutions = np.array(
            [
                _with_nuisances(posterior(gram, moment, root)[0], gain)
                for gain, gram, moment in self._without_each
            ]
        )
        errors = np.column_stack([solutions, -np.ones(FOLDS)])
        return solutions, np.einsum("ki,kij,kj->k", errors, self._blocks, errors)

    @cached_property
    def _without_each(self) -> list[tuple[Array, Array, Array]]:
        return [self._marginal(self._whole - block) for block in self._blocks]

    def _marginal(self, products: Array) -> tuple[Array, Array, Array]:
        root, size = self._root, self._size
        cross = root.T @ products[:-1]
        weights = np.linalg.solve(np.eye(root.shape[1]) + cross[:, :-1] @ root, cross)
        reduced = products[:size] - cross[:, :size].T @ weights
        gram = reduced[:, :size]
        return root @ weights, 0.5 * (gram + gram.T), reduced[:, -1]


def posterior(gram: Array, moment: Array, root: Array) -> tuple[Array, Array]:
    """Mean and covariance of x = root·z, for a standard normal prior on z."""
    covariance = root @ np.linalg.solve(np.eye(root.shape[1]) + root.T @ gram @ root, root.T)
    return covariance @ moment, covariance


def _with_nuisances(step: Array, gain: Array) -> Array:
    padded = np.append(step, 0.0)
    return padded + gain[:, -1] - gain[:, :-1] @ padded

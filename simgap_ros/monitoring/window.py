"""Score rival explanations of a few rows, against a belief that has not seen them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from simgap_ros.arrays import Array
from simgap_ros.monitoring.kalman import Prediction
from simgap_ros.noise.process import PARTS

_FIT_SLACK = 2.5  # times the chi-square that the noise model expects
_LEFTOVER_SHARE = 0.002  # of a change's energy; a heavy tool also shakes the arm more


@dataclass(frozen=True, eq=False)
class Sighting:
    """A row's prediction by a belief that has coasted since before the change."""

    time: float
    position: Array
    moving: bool
    odometer: float
    observation: Array
    cross: Array
    white_variance: Array
    torque: Array  # as measured
    error: Array
    forgetting: Array  # the running sum of -ln(decay) of the slow parts

    @classmethod
    def of(cls, prediction: Prediction, previous: Sighting | None) -> Sighting:
        step = prediction.step
        return cls(
            step.time,
            step.row.position[0],
            step.moving,
            step.odometer,
            prediction.observation,
            prediction.cross,
            prediction.white_variance,
            step.row.torque[0],
            prediction.error,
            (0.0 if previous is None else previous.forgetting) - np.log(prediction.decay),
        )

    @property
    def spread(self) -> Array:
        """The error's standard deviation, in N m, if nothing has changed."""
        return np.sqrt((self.cross * self.observation).sum(axis=1) + self.white_variance)


@dataclass(frozen=True, eq=False)
class Score:
    evidence: float  # log Bayes factor against no change
    fits: bool  # what it leaves is noise
    mean: Array  # posterior of the explanation's standard normal weights
    covariance: Array


class Window:
    """Generalised least squares: the baseline's uncertainty and the slow noise are nuisance."""

    def __init__(self, sightings: Sequence[Sighting]) -> None:
        self.sightings = sightings
        joints = len(sightings[0].error)
        self.regressor = np.array([seen.observation[:, : 16 * joints] for seen in sightings])
        self._factor = cholesky(_error_covariance(sightings), lower=True, check_finite=False)
        self._error = self.whiten(np.array([seen.error for seen in sightings])[..., None])[:, 0]
        self._energy = float(self._error @ self._error)

    @property
    def quiet(self) -> bool:
        return self._energy <= _FIT_SLACK * len(self._error)

    def whiten(self, columns: Array) -> Array:
        """Torque columns (rows, joints, k) as (rows × joints, k), in units of the noise."""
        flat = columns.reshape(len(self._factor), -1)
        return solve_triangular(self._factor, flat, lower=True, check_finite=False)

    def score(self, columns: Array, shift: Array | float = 0.0) -> Score:
        """The explanation `shift` + `columns` · N(0, I), both whitened."""
        error = self._error - shift
        precision = np.eye(columns.shape[1]) + columns.T @ columns
        covariance, moment = np.linalg.inv(precision), columns.T @ error
        mean = covariance @ moment
        leftover = float(error @ error - moment @ mean)
        evidence = 0.5 * (self._energy - leftover - np.linalg.slogdet(precision)[1])
        fits = leftover <= _FIT_SLACK * len(error) + _LEFTOVER_SHARE * self._energy
        return Score(float(evidence), fits, mean, covariance)

    def score_change(self, step: Array, factor: Array) -> Score:
        """A change of the coefficients by `step` + `factor` · N(0, I)."""
        whitened = self.whiten(self.regressor @ np.column_stack([step, factor]))
        return self.score(whitened[:, 1:], whitened[:, 0])


def _error_covariance(sightings: Sequence[Sighting]) -> Array:
    """Only the lower triangle is filled: row s against each earlier row t."""
    count, joints = len(sightings), len(sightings[0].error)
    observation = np.array([seen.observation for seen in sightings])
    cross = np.array([seen.cross for seen in sightings])
    slow = observation.shape[2] - joints * PARTS
    size = count * joints
    covariance = observation[..., :slow].reshape(size, -1) @ cross[..., :slow].reshape(size, -1).T
    forgetting = np.array([seen.forgetting for seen in sightings]).reshape(count, joints, PARTS)
    kept = np.exp(-np.abs(forgetting[:, None] - forgetting[None, :]))
    loading = observation[..., slow:].sum(axis=1).reshape(count, 1, joints, PARTS)
    slow_cross = cross[..., slow:].reshape(count, joints, joints, PARTS)
    covariance += np.einsum("stjp,tijp->sjti", kept * loading, slow_cross).reshape(size, size)
    return covariance + np.diag(np.concatenate([seen.white_variance for seen in sightings]))

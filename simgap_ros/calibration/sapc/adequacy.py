"""Whether a sparse support accounts for the data at all."""

from __future__ import annotations

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.calibration.sapc.equations import Equations
from simgap_ros.calibration.sapc.refit import Fit, Fitter
from simgap_ros.calibration.sapc.whitening import EquationNoise
from simgap_ros.gaussian import posterior
from simgap_ros.model.nullspace import null_space

_EXCESS = 2.5  # times the residual that is expected of a joint
_TOLERATED = 0.25  # of the smallest torque that matters: expected of every joint
_LOAD_SHARE = 0.03  # of a change's own torque: sensors' gains and gears' losses depend on the load
_MOST_LINKS = 0.6  # of the arm's links; a change in more is not sparse
_CHECKED_SHARE = 0.4  # of the links' visible terms that a motion must show to vouch for a model
_CHECKED_SIZE = 0.3  # kg, of the errors that it must show


def shortcomings(
    fitter: Fitter, fit: Fit, equations: Equations, solution: Array, noise: EquationNoise
) -> tuple[str, ...]:
    """Why the fit does not account for the data, a sentence each; nothing if it does."""
    arm, found = fitter.twin.arm, []
    left, expected = _residual_and_expected(fitter, fit, equations, solution, noise)
    joint = int(np.argmax(left / expected))
    if left[joint] > _EXCESS * expected[joint]:
        found.append(
            f"No few groups explain the torques: joint {joint + 1} is left with "
            f"{left[joint]:.2f} N m where {expected[joint]:.2f} N m is expected."
        )
    links = [name for name in fit.groups if name.startswith("link")]
    if len(links) > max(_MOST_LINKS * arm.joints, 1):
        found.append(
            f"It takes changes in {len(links)} of {arm.joints} links to fit the torques, so they "
            "say little about any one of them."
        )
    if not found and fitter.twin.baseline is None and _share_checked(fitter) < _CHECKED_SHARE:
        found.append("The data are too short, slow or noisy to tell a payload from a model error.")
    return tuple(found)


def _residual_and_expected(
    fitter: Fitter, fit: Fit, equations: Equations, solution: Array, noise: EquationNoise
) -> tuple[Array, Array]:
    """RMS torques by joint. Without a baseline, only white noise is expected of the model."""
    baseline = fitter.twin.baseline
    usual = noise.white[:, 0] ** 2
    if baseline is not None:
        known = baseline.noise
        usual = np.maximum(usual, known.white**2) + known.disturbance**2 + known.misfit**2
    own = np.mean((equations.regressor @ fit.step) ** 2, axis=0)
    tolerated = _TOLERATED * fitter.floor.settings.smallest_torque
    expected = usual + tolerated**2 + (baseline is not None) * _LOAD_SHARE**2 * own
    passing = (equations.stillness * noise.stiction[:, 0]) ** 2 + equations.vibration
    weights = expected / (expected + passing)
    left = np.mean(weights * equations.residual(solution) ** 2, axis=0)
    return np.sqrt(left), np.sqrt(expected)


def _share_checked(fitter: Fitter) -> float:
    """The share of the links' visible terms that these data determine."""
    arm, grams = fitter.twin.arm, fitter.grams
    links = [name for name in fitter.priors if name.startswith("link")]
    root = fitter.root(dict.fromkeys(links, _CHECKED_SIZE))
    determined = np.sum(posterior(grams.gram, grams.moment, root)[1] * grams.gram)
    hidden = null_space(arm).shape[1]
    return float(determined / max(arm.layout.links.stop - hidden, 1))

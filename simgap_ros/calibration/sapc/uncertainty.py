"""How far a fitted payload may be off: by noise, and because another account may be the true one.

A rival account with the probability p, the payload φ′ and its covariance C′ adds
p·(C′ + (φ′ − φ)(φ′ − φ)ᵀ) to that of the fitted payload φ, so that one interval holds both.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.calibration.sapc import side_effects
from simgap_ros.calibration.sapc.analysis import HOSE_COST, Analysis
from simgap_ros.calibration.sapc.equations import nuisance_root
from simgap_ros.calibration.sapc.grams import Grams
from simgap_ros.calibration.sapc.refit import Fit, Fitter
from simgap_ros.calibration.sapc.selection import ENTRY_COST, SIZES, load_and_drives
from simgap_ros.gaussian import posterior
from simgap_ros.twin.hose import Lift
from simgap_ros.twin.priors import model_covariance
from simgap_ros.twin.twin import Nuisance

_ANY_LOAD = 3.0  # kg, the size of a payload's prior that leaves its mass to the data
_TEMPERING = 3.0  # evidence favours the link with fewer visible terms more than it should


@dataclass(frozen=True, eq=False)
class Rival:
    lead: float  # nats of evidence over the fit
    doubt: Array  # (10, 10) in the flange frame: C′ + (φ′ − φ)(φ′ − φ)ᵀ


def step_covariance(fitter: Fitter, fit: Fit, tied: Sequence[Fit]) -> Array:
    """The fit's covariance, widened where the blocks disagree by more than it allows.

    Groups that were adopted earlier and stay get what these data alone could say of them. Tied
    supports that hold the payload too add their scatter.
    """
    twin, layout, covariance = fitter.twin, fitter.twin.arm.layout, fit.covariance.copy()
    dispersion = fitter.grams.dispersion(fitter.root(fit.support.sizes))
    widening = np.sqrt(np.maximum(dispersion, 1.0))
    for part in layout.groups.values():
        widening[part] = widening[part][0]  # one factor keeps the group's correlations meaningful
    covariance *= np.outer(widening, widening)
    for name in (name for name in twin.support if name not in fit.groups):
        sizes = {**fit.support.sizes, name: fitter.priors[name].size_of(twin.change)}
        part = layout.groups[name]
        _, alone = posterior(fitter.grams.gram, fitter.grams.moment, fitter.root(sizes))
        covariance[part, part] = alone[part, part]
    if layout.last_link in fit.groups:
        last = layout.link(-1)
        holding = [each for each in (fit, *tied) if layout.last_link in each.groups]
        gaps = np.array([each.step[last] for each in holding]) - fit.step[last]
        scores = np.array([each.score for each in holding])
        weights = np.exp((scores - scores.max()) / _TEMPERING)
        covariance[last, last] += (gaps.T * weights) @ gaps / weights.sum()
    return covariance


def unseen_payload(fitter: Fitter, fit: Fit) -> Rival:
    """The fit's groups, and any payload beside them."""
    sizes = {**fit.support.sizes, _last(fitter): _ANY_LOAD}
    return _rival(fitter, fit, fitter.grams, sizes)


def possible_hose(found: Analysis, fit: Fit) -> Array:
    """What a pull on the flange adds that was too weak to be found, or that misfit may mimic."""
    fitter = found.fitter
    if found.hose == "pulls" or fitter.twin.baseline is None or not fitter.floor.settings.hose:
        return np.zeros((10, 10))
    grams = fitter.grams.also_given(side_effects.any_pull(fitter.twin.arm))
    rival = _rival(fitter, fit, grams, load_and_drives(fit.support.sizes, _last(fitter)))
    return (0.5 + 0.5 * np.tanh(0.5 * (rival.lead - HOSE_COST))) * rival.doubt


def lift(found: Analysis, fit: Fit) -> Lift:
    """What the inertia says of a hose beside the fit, whether or not one was found."""
    fitter = found.fitter
    arm, baseline, grams = fitter.twin.arm, fitter.twin.baseline, fitter.grams
    if found.hose == "none":
        grams = grams.also_given(side_effects.any_pull(arm))
    sizes = {**fit.support.sizes, _last(fitter): _ANY_LOAD}
    misfit = np.zeros(arm.joints) if baseline is None else baseline.noise.misfit
    return side_effects.lift_in(arm, found.equations, grams.nuisances(fitter.root(sizes)), misfit)


def model_error(fitter: Fitter, fit: Fit) -> Rival:
    """A load on an arm that differs from its model as real arms do."""
    arm, grams = fitter.twin.arm, fitter.grams
    root = nuisance_root(Nuisance(np.zeros(arm.layout.size), model_covariance(arm)))
    grams = grams.also_given(np.pad(root, [(0, len(grams.nuisance_root) - len(root)), (0, 0)]))
    sizes = load_and_drives(fit.support.sizes, _last(fitter))
    return _rival(fitter, fit, grams, {**sizes, _last(fitter): SIZES[-1]})


def gain_error(fitter: Fitter, fit: Fit) -> Rival:
    """Sensors that misread the model's own weight, with the fit's groups or with a load alone."""
    gains = side_effects.any_gains(fitter.twin.arm, fitter.floor.settings.sensor_accuracy)
    grams, sizes = fitter.grams.also_given(gains), fit.support.sizes
    supports = sizes, load_and_drives(sizes, _last(fitter))
    return max((_rival(fitter, fit, grams, each) for each in supports), key=lambda each: each.lead)


def _last(fitter: Fitter) -> str:
    return fitter.twin.arm.layout.last_link


def _rival(fitter: Fitter, fit: Fit, grams: Grams, sizes: Mapping[str, float]) -> Rival:
    arm, root, own = fitter.twin.arm, fitter.root(sizes), fit.support.sizes
    lead = grams.evidence(root) - fitter.grams.evidence(fitter.root(own))
    step, covariance = posterior(grams.gram, grams.moment, root)
    last, gap = arm.layout.link(-1), step - fit.step
    doubt = (
        arm.link_to_flange @ (covariance + np.outer(gap, gap))[last, last] @ arm.link_to_flange.T
    )
    return Rival(lead - ENTRY_COST * (len(sizes) - len(own)), doubt)

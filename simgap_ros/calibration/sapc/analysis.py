"""From rows to the supports that explain them: screen, whiten, marginalise, search and choose."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.calibration.sapc import side_effects
from simgap_ros.calibration.sapc.choice import Choice, choose
from simgap_ros.calibration.sapc.equations import Equations, equations_of, nuisance_root
from simgap_ros.calibration.sapc.grams import Grams
from simgap_ros.calibration.sapc.refit import Fitter, Floor
from simgap_ros.calibration.sapc.screening import SHORTEST, Screened, screen
from simgap_ros.calibration.sapc.selection import (
    ENTRY_COST,
    GroupPrior,
    Support,
    change_priors,
    load_and_drives,
    prior_root,
    rank_supports,
)
from simgap_ros.calibration.sapc.whitening import EquationNoise, learn_noise, stiction_of, whiten
from simgap_ros.errors import FitError
from simgap_ros.gaussian import posterior
from simgap_ros.model.arm import Arm
from simgap_ros.settings import Settings
from simgap_ros.signals.rows import Rows
from simgap_ros.twin.twin import OFFSET_SPREAD, Nuisance, Twin

Priors = Mapping[str, GroupPrior]
Hose = Literal["none", "lifts", "pulls"]  # steadily upwards or down; or sideways, or as a spring

HOSE_COST = ENTRY_COST  # nats of evidence that a pull on the flange must bring, as a group must
_MOST_PASSES = 4  # of learning the noise from one support's residual and selecting again
_OFFSET_SPREADS = np.array([0.25, 1.0]) * OFFSET_SPREAD  # of sensors that kept their zero, or not


@dataclass(frozen=True, eq=False)
class Analysis:
    screened: Screened
    equations: Equations  # the screened ones, with the columns of `side_effects`
    noise: EquationNoise
    fitter: Fitter
    choice: Choice
    hose: Hose  # what pulls on the flange, and is among the nuisances


def analyse(
    twin: Twin, rows: Rows, settings: Settings, nuisance: Nuisance | None, before: Rows | None
) -> Analysis:
    """The noise comes from a fit and the fit from the noise, so alternate from the dense fit."""
    arm, size, baseline = twin.arm, twin.arm.layout.size, twin.baseline
    priors = change_priors(arm, offsets=nuisance is not None)
    belief = nuisance or Nuisance.of_new_run(twin)
    believed, root = twin.coefficients + belief.mean, nuisance_root(belief)
    screened = screen(twin, _checked(equations_of(rows, believed)), root, settings, latest=True)
    held, misread = _misread(twin, np.zeros(size)), _misread(twin, screened.solution[:size])
    equations = side_effects.with_side_effects(arm, screened.equations, misread)
    leading = equations_of(rows[:0] if before is None else before, believed)
    leading = side_effects.without_pull(side_effects.with_side_effects(arm, leading, held))
    accuracy = 0.0 if baseline is None else settings.sensor_accuracy
    usual = np.zeros(arm.joints) if baseline is None else baseline.noise.misfit
    uneven = side_effects.uneven_sensors(arm, equations, misread, accuracy)
    effects = _joined(side_effects.flexure(equations, usual), uneven)
    solution = np.pad(screened.solution, (0, len(effects)))
    earlier, seen = np.zeros_like(leading.target), []
    for _ in range(_MOST_PASSES):
        residual = equations.residual(solution)
        noise = learn_noise(
            equations, residual, stiction_of(twin, solution), baseline.noise if baseline else None
        )
        whitened = whiten(equations, residual, noise, leading, earlier)
        grams = Grams(whitened, _joined(root, effects), size)
        if baseline is not None and nuisance is None:
            grams = _with_likeliest_offsets(twin, grams, priors, effects)
        ranked = rank_supports(grams.gram, grams.moment, priors)
        hose: Hose = "none"
        if baseline is not None:
            hose, grams = _with_hose(arm, grams, priors, ranked[0])
        if hose != "none":
            ranked = rank_supports(grams.gram, grams.moment, priors)
        if set(ranked[0].sizes) in seen:
            break
        seen.append(set(ranked[0].sizes))
        step, _ = posterior(grams.gram, grams.moment, prior_root(priors, ranked[0].sizes, size))
        solution = grams.solution(step)
        earlier = leading.residual(solution - np.pad(step, (0, len(solution) - size)))
    fitter = Fitter(twin, grams, priors, Floor(arm, equations, settings, usual, accuracy * misread))
    return Analysis(screened, equations, noise, fitter, choose(fitter, ranked), hose)


def _with_likeliest_offsets(twin: Twin, grams: Grams, priors: Priors, effects: Array) -> Grams:
    """Most restarts hardly move the offsets. Their variance is averaged by the evidence."""

    def given(spread: float) -> Grams:
        return grams.given(_joined(nuisance_root(Nuisance.of_new_run(twin, spread)), effects))

    any_load = prior_root(priors, {twin.arm.layout.last_link: 1.0}, twin.arm.layout.size)
    evidence = np.array([given(spread).evidence(any_load) for spread in _OFFSET_SPREADS])
    weights = np.exp(evidence - evidence.max())
    return given(np.sqrt(weights @ _OFFSET_SPREADS**2 / weights.sum()))


def _with_hose(arm: Arm, grams: Grams, priors: Priors, best: Support) -> tuple[Hose, Grams]:
    """The data with a pull on the flange allowed for, if that and a load beat the best support."""
    sizes, size = load_and_drives(best.sizes, arm.layout.last_link), arm.layout.size
    to_beat = grams.evidence(prior_root(priors, best.sizes, size))
    to_beat += ENTRY_COST * (len(sizes) - len(best.sizes))
    chosen: tuple[Hose, Grams] = "none", grams
    roots: dict[Hose, Array] = {
        "lifts": side_effects.steady_lift(arm),
        "pulls": side_effects.any_pull(arm),
    }
    for hose, root in roots.items():
        pulled = grams.also_given(root)
        evidence = pulled.evidence(prior_root(priors, sizes, size))
        if evidence > to_beat + HOSE_COST:
            chosen, to_beat = (hose, pulled), evidence
    return chosen


def _misread(twin: Twin, step: Array) -> Array:
    """The links' coefficients beyond those that the baseline has seen through the same sensors."""
    coefficients = step + (twin.coefficients if twin.baseline is None else twin.change)
    coefficients[twin.arm.layout.links.stop :] = 0.0
    return coefficients


def _joined(first: Array, second: Array) -> Array:
    """The block-diagonal matrix."""
    upper = np.pad(first, [(0, 0), (0, second.shape[1])])
    return np.vstack([upper, np.pad(second, [(0, 0), (first.shape[1], 0)])])


def _checked(equations: Equations) -> Equations:
    if equations.duration < SHORTEST:
        raise FitError(
            f"There are only {equations.duration:.1f} s of usable data to calibrate on.",
            "Record several seconds in which every joint moves.",
        )
    if not (np.isfinite(equations.design).all() and np.isfinite(equations.target).all()):
        raise FitError("The data hold values that are not finite.", "Check with simgap inspect.")
    return equations

"""SAPC: put a change on the few groups that explain it, and say how far that can be trusted."""

from __future__ import annotations

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.calibration.sapc import ambiguity
from simgap_ros.calibration.sapc.adequacy import lightest_visible, shortcomings
from simgap_ros.calibration.sapc.change_prior import GroupPrior, change_priors
from simgap_ros.calibration.sapc.choice import Choice, choose
from simgap_ros.calibration.sapc.effect import Floor
from simgap_ros.calibration.sapc.equations import Equations, equations_of, nuisance_root
from simgap_ros.calibration.sapc.grams import FOLDS, Grams, posterior
from simgap_ros.calibration.sapc.refit import Fit, Fitter
from simgap_ros.calibration.sapc.screening import SHORTEST, Screened, screen
from simgap_ros.calibration.sapc.selection import prior_root, rank_supports
from simgap_ros.calibration.sapc.whitening import EquationNoise, learn_noise, stiction_of, whiten
from simgap_ros.errors import FitError
from simgap_ros.settings import Settings
from simgap_ros.signals.rows import Rows
from simgap_ros.twin.result import Calibration, Tie
from simgap_ros.twin.summary import summarise
from simgap_ros.twin.twin import Nuisance, Twin

_TEMPERING = 3.0  # evidence favours the link with fewer visible terms more than it should
_MOST_PASSES = 4  # of learning the noise from one support's residual and selecting again


def calibrate(
    twin: Twin,
    rows: Rows,
    settings: Settings | None = None,
    nuisance: Nuisance | None = None,
    before: Rows | None = None,
) -> Calibration:
    """The twin with the sparse change that the rows show.

    `nuisance` is what is believed of the twin's own error. It widens every support and interval,
    and never enters the change. None stands for a new run, whose sensor offsets are unknown.
    Rows from just `before` the change let the step in torque at its onset count too.
    """
    settings, arm = settings or Settings(), twin.arm
    priors = change_priors(arm, offsets=nuisance is not None)
    nuisance = nuisance or Nuisance.of_new_run(twin)
    believed, root = twin.coefficients + nuisance.mean, nuisance_root(nuisance)
    equations = _checked(equations_of(rows, believed))
    earlier = equations_of(rows[:0] if before is None else before, believed)
    screened = screen(twin, equations, priors, root, settings)
    fitter, choice, noise = _select(twin, screened, earlier, priors, root, settings)
    fit, free = fitter.whole(choice.fit)
    solution = fitter.grams.solution(fit.step + fit.minor)
    without, _ = fitter.grams.held_out(fitter.root({}))
    after, _ = fitter.grams.held_out(fitter.root(fit.support.sizes))
    tied = [fitter.whole(each)[0] for each in choice.ties]
    calibration = summarise(
        _changed(twin, fit.step),
        _covariance(fitter, fit) + _spread_of_ties(twin, fit, tied),
        settings,
        selected=fit.groups,
        ties=tuple(_tie(twin, each) for each in tied),
        held_out_before=_held_out_rms(screened.equations, without),
        held_out_after=_held_out_rms(screened.equations, after),
    )
    found = ambiguity.Circumstances(
        screened,
        shortcomings(fitter, fit, screened.equations, solution, noise),
        _changed(twin, free.step).flange_load,
        lightest_visible(fitter, choice.fit),
        (solution[:-1] - fit.step)[arm.layout.term("offset")],
    )
    return ambiguity.report(calibration, found, settings)


def _select(
    twin: Twin,
    screened: Screened,
    before: Equations,
    priors: dict[str, GroupPrior],
    root: Array,
    settings: Settings,
) -> tuple[Fitter, Choice, EquationNoise]:
    """The noise comes from a fit and the fit from the noise, so alternate from the dense fit."""
    equations, solution = screened.equations, screened.solution
    known = None if twin.baseline is None else twin.baseline.noise
    earlier, seen = np.zeros_like(before.target), []
    for _ in range(_MOST_PASSES):
        residual = equations.residual(solution)
        noise = learn_noise(equations, residual, stiction_of(twin, solution), known)
        grams = Grams(whiten(equations, residual, noise, before, earlier), root)
        ranked = rank_supports(grams.gram, grams.moment, priors)
        if set(ranked[0].sizes) in seen:
            break
        seen.append(set(ranked[0].sizes))
        best = prior_root(priors, ranked[0].sizes, twin.arm.layout.size)
        step, _ = posterior(grams.gram, grams.moment, best)
        solution = grams.solution(step)
        earlier = before.residual(solution - np.append(step, 0.0))
    usual = np.zeros(twin.arm.joints) if known is None else known.misfit
    fitter = Fitter(twin, grams, priors, Floor(twin.arm, equations, settings, usual))
    return fitter, choose(fitter, ranked), noise


def _checked(equations: Equations) -> Equations:
    if equations.duration < SHORTEST:
        raise FitError(
            f"There are only {equations.duration:.1f} s of usable data to calibrate on.",
            "Record several seconds in which every joint moves.",
        )
    if not (np.isfinite(equations.design).all() and np.isfinite(equations.target).all()):
        raise FitError("The data hold values that are not finite.", "Check with simgap inspect.")
    return equations


def _changed(twin: Twin, step: Array) -> Twin:
    return twin.with_change(twin.change + step)


def _tie(twin: Twin, fit: Fit) -> Tie:
    tied = _changed(twin, fit.step)
    return Tie(tied.support, tied.change, float(tied.payload[0]))


def _covariance(fitter: Fitter, fit: Fit) -> Array:
    """The fit's covariance, widened where the blocks disagree by more than it allows.

    Groups that were adopted earlier and stay get what these data alone could say of them.
    """
    twin, covariance = fitter.twin, fit.covariance.copy()
    dispersion = fitter.grams.dispersion(fitter.root(fit.support.sizes))
    widening = np.sqrt(np.maximum(dispersion, 1.0))
    for part in twin.arm.layout.groups.values():
        widening[part] = widening[part][0]  # one factor keeps the group's correlations meaningful
    covariance *= np.outer(widening, widening)
    for name in (name for name in twin.support if name not in fit.groups):
        sizes = {**fit.support.sizes, name: fitter.priors[name].size_of(twin.change)}
        part = twin.arm.layout.groups[name]
        _, alone = posterior(fitter.grams.gram, fitter.grams.moment, fitter.root(sizes))
        covariance[part, part] = alone[part, part]
    return covariance


def _spread_of_ties(twin: Twin, fit: Fit, tied: list[Fit]) -> Array:
    """What the choice among supports that all hold the payload adds to its covariance."""
    layout, spread = twin.arm.layout, np.zeros_like(fit.covariance)
    last = layout.link(-1)
    holding = [each for each in (fit, *tied) if layout.last_link in each.groups]
    if layout.last_link in fit.groups:
        gaps = np.array([each.step[last] for each in holding]) - fit.step[last]
        scores = np.array([each.score for each in holding])
        weights = np.exp((scores - scores.max()) / _TEMPERING)
        spread[last, last] = (gaps.T * weights) @ gaps / weights.sum()
    return spread


def _held_out_rms(equations: Equations, solutions: Array) -> Array:
    blocks = np.array_split(np.arange(len(equations)), FOLDS)
    errors = [
        equations.residual(solution)[block]
        for block, solution in zip(blocks, solutions, strict=True)
    ]
    return np.sqrt(np.mean(np.vstack(errors) ** 2, axis=0))

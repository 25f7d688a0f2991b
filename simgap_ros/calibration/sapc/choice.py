"""From the ranked supports to the one that is adopted and those that tie with it."""

from __future__ import annotations

from dataclasses import dataclass

from simgap_ros.calibration.sapc.refit import Fit, Fitter
from simgap_ros.calibration.sapc.selection import ENTRY_COST, Support
from simgap_ros.errors import FitError

TIE_BAND = 6.0  # nats; odds of 400 to 1, since the noise model is itself an estimate
_OCCAM_RANGE = 40.0  # nats that two groups' numbers of terms can put between equally good fits
_MOST_FITS = 24  # each may be a semidefinite program, and later supports are far behind


@dataclass(frozen=True, eq=False)
class Choice:
    fit: Fit
    ties: tuple[Fit, ...]


def choose(fitter: Fitter, ranked: list[Support]) -> Choice:
    fits = _valid_fits(fitter, ranked)
    best = max(fits, key=lambda fit: fit.score)
    tied: dict[tuple[str, ...], Fit] = {}
    for fit in sorted(fits, key=lambda fit: -fit.score):
        if _ties(fit, best):
            fit = _cross_validated(fitter, fit)
            if not (tied and _only_seems_smaller(fit, next(iter(tied.values())))):
                tied.setdefault(fit.groups, fit)
    # A support that only adds to a tied one explains nothing more.
    minimal = [
        fit for fit in tied.values() if not any(set(other) < set(fit.groups) for other in tied)
    ]
    twin, last = fitter.twin, fitter.twin.arm.layout.last_link
    minimal.sort(
        key=lambda fit: (
            last not in fit.groups,
            len(set(fit.groups) - set(twin.support)),
            -fit.score,
        )
    )
    # A payload that only just misses its entry cost is not adopted, but neither is it ruled out.
    adopted = minimal[0].groups
    doubts = [fit for fit in tied.values() if set(fit.groups) - {last} == set(adopted)]
    return Choice(minimal[0], (*minimal[1:], *(fit for fit in doubts if fit.groups != adopted)))


def _valid_fits(fitter: Fitter, ranked: list[Support]) -> list[Fit]:
    """The fits of all supports that may tie. Validity can only lower a support's score."""
    fits: list[Fit] = []
    last = fitter.twin.arm.layout.last_link
    for support in ranked:
        if fits:
            best = max(fits, key=lambda fit: fit.score)
            if support.score < best.score - _OCCAM_RANGE or len(fits) == _MOST_FITS:
                break
            if support.score < best.score - TIE_BAND and not _is_exchange(support, best.support):
                continue
            groups, chosen = set(support.sizes), set(best.support.sizes)
            if support.score < best.score and groups > chosen and groups != chosen | {last}:
                continue
        try:
            fits.append(fitter.fit(support))
        except FitError:
            continue
    return fits


def _is_exchange(support: Support, other: Support) -> bool:
    return len(support.sizes) <= len(other.sizes) and not set(support.sizes) < set(other.sizes)


def _ties(fit: Fit, best: Fit) -> bool:
    """By evidence, or by fit alone: evidence favours whichever link has fewer visible terms."""
    saved = ENTRY_COST * (len(best.support.sizes) - len(fit.support.sizes))
    as_close = _is_exchange(fit.support, best.support) and (
        fit.likelihood + saved >= best.likelihood - TIE_BAND
    )
    return fit.score >= best.score - TIE_BAND or as_close


def _only_seems_smaller(fit: Fit, best: Fit) -> bool:
    """It needs as many groups, but one of them fell below the floor or failed on held-out data."""
    return set(fit.groups) < set(best.groups) and len(fit.support.sizes) >= len(best.support.sizes)


def _cross_validated(fitter: Fitter, fit: Fit) -> Fit:
    """The fit without any group that does not help to predict blocks left out of it."""

    def held_out_error(without: str) -> float:
        sizes = {name: size for name, size in fit.support.sizes.items() if name != without}
        return fitter.grams.held_out(fitter.root(sizes))[1]

    error = held_out_error("") if fit.groups else 0.0
    groups = tuple(name for name in fit.groups if held_out_error(name) > error)
    return fit if groups == fit.groups else fitter.fit(fit.support, groups)

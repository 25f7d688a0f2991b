"""SAPC with the paper's own settings."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np

from benchmarks.study.folds import Folds
from benchmarks.study.table import MISPLACED
from simgap_ros.arrays import Array

_MOST_GROUPS = 8
_TIE = 2.0  # standard errors

Groups = frozenset[str]


@dataclass(frozen=True, eq=False)
class Estimate:
    change: Array
    support: Groups
    flagged: bool = False


def paper_sapc(folds: Folds) -> Estimate:
    """Forward, backward and exchange steps on the leave-one-motion-out error."""
    layout = folds.arm.layout
    everything = frozenset(layout.groups)

    @cache
    def errors(support: Groups) -> Array:
        return folds.errors([folds.fit(sorted(support), rest) for rest in folds.without_each])

    def score(support: Groups) -> float:
        return float(errors(support).mean())

    def standard_error(support: Groups) -> float:
        return float(errors(support).std(ddof=1) / np.sqrt(len(folds.counts)))

    def exchanges(support: Groups) -> list[Groups]:
        outside = sorted(everything - support)
        return [support - {old} | {new} for old in sorted(support) for new in outside]

    support: Groups = frozenset()
    while len(support) < _MOST_GROUPS:
        larger = min((support | {name} for name in sorted(everything - support)), key=score)
        if score(larger) + standard_error(larger) >= score(support):
            break
        support = larger
    while support:
        smaller = min((support - {name} for name in sorted(support)), key=score)
        if score(smaller) <= score(support) + standard_error(support):
            support = smaller
        elif score(other := min(exchanges(support), key=score)) < score(support):
            support = other
        else:
            break
    change, mass = folds.fit(sorted(support)), layout.link(-1).start
    band = score(support) + _TIE * standard_error(support)
    masses = [folds.fit(sorted(tie))[mass] for tie in exchanges(support) if score(tie) <= band]
    flagged = any(
        abs(m - change[mass]) > MISPLACED * max(abs(m), abs(change[mass])) for m in masses
    )
    return Estimate(change, support, flagged)

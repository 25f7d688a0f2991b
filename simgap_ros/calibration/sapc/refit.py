"""One support's physically valid fit, with the groups that do not matter left as nuisances."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.calibration.sapc.change_prior import GroupPrior
from simgap_ros.calibration.sapc.effect import Floor
from simgap_ros.calibration.sapc.grams import Grams, posterior
from simgap_ros.calibration.sapc.selection import Support, prior_root, rank_supports
from simgap_ros.calibration.solver import solve_valid
from simgap_ros.errors import FitError
from simgap_ros.twin.twin import Twin

_WIDENING = 2.0  # a size chosen by the same data would shrink the fit and its intervals
_BODY_COST = 12.0  # nats that making the flange load a body of its own may cost


@dataclass(frozen=True, eq=False)
class Fit:
    groups: tuple[str, ...]  # those that matter, in the layout's order
    support: Support  # these and the minor ones
    step: Array  # (coefficients,) in `groups` alone
    minor: Array  # (coefficients,) the likeliest step in the other groups of the support
    covariance: Array  # of the step
    score: float  # nats of evidence, less what validity costs
    likelihood: float  # nats against no change


@dataclass(frozen=True, eq=False)
class Fitter:
    twin: Twin
    grams: Grams
    priors: Mapping[str, GroupPrior]
    floor: Floor

    def root(self, sizes: Mapping[str, float]) -> Array:
        return prior_root(self.priors, sizes, self.twin.arm.layout.size)

    def fit(self, support: Support, groups: tuple[str, ...] | None = None) -> Fit:
        """The fit of `groups`; by default, of those in the support that pass the floor."""
        if groups is None:
            step, _ = posterior(self.grams.gram, self.grams.moment, self.root(support.sizes))
            groups = tuple(
                name
                for name in self.priors
                if name in support.sizes and self.floor.passes(name, step)
            )
        return self._fit(support, groups, np.zeros_like(self.twin.change))

    def whole(self, fit: Fit) -> tuple[Fit, Fit]:
        """The final fit: groups are refitted whole, and those that are back at zero dropped.

        In the first of the pair the flange load is a valid body by itself, unless the data object.
        The second is free of that.
        """
        change, dropped = self.twin.change, np.zeros_like(self.twin.change)
        sizes, groups = self._favouring_last_link(fit), list(fit.groups)
        for name in (name for name in fit.groups if name in self.twin.support):
            sizes[name] = max(sizes[name], self.priors[name].size_of(change))
            if self._back_at_zero(fit, name):
                columns = self.priors[name].columns
                dropped[columns] = -change[columns]
                groups.remove(name)
                # What it still holds is no change, but must not pull the other groups either.
                sizes[name] = self.floor.settings.smallest_mass
        support = replace(fit.support, sizes=sizes)
        final = free = self._fit(support, tuple(groups), dropped)
        bare = self._bare_last_link(free)
        if bare is not None:
            with suppress(FitError):
                body = self._fit(support, tuple(groups), dropped, bare)
                final = body if free.score - body.score < _BODY_COST else free
        return replace(final, groups=fit.groups, support=fit.support), free

    def _favouring_last_link(self, fit: Fit) -> dict[str, float]:
        """Sizes under which mass that could sit on either of two links goes to the last."""
        sizes, last = dict(fit.support.sizes), self.twin.arm.layout.last_link
        links = [name for name in fit.groups if name.startswith("link")]
        if last in links:
            sizes[last] = max(sizes[name] for name in links)
            for name in links[:-1]:
                sizes |= self._beside_others(name, sizes, self.grams.moment).sizes
        return sizes

    def _beside_others(self, name: str, sizes: Mapping[str, float], moment: Array) -> Support:
        """One group at its best size, scored with the support's other groups marginalised."""
        gram = self.grams.gram
        others = self.root({group: size for group, size in sizes.items() if group != name})
        keep = np.eye(len(gram)) - gram @ posterior(gram, moment, others)[1]
        ranked = rank_supports(keep @ gram, keep @ moment, {name: self.priors[name]})
        return next(support for support in ranked if support.sizes)

    def _fit(
        self, support: Support, groups: tuple[str, ...], fixed: Array, bare: Array | None = None
    ) -> Fit:
        twin, gram = self.twin, self.grams.gram
        moment = self.grams.moment - gram @ fixed
        minor_root = self.root({g: size for g, size in support.sizes.items() if g not in groups})
        _, minor = posterior(gram, moment, minor_root)
        keep = np.eye(len(gram)) - gram @ minor
        root = self.root({name: _WIDENING * support.sizes[name] for name in groups})
        columns = np.flatnonzero(root.any(axis=1))
        unroot = np.linalg.inv(root[np.ix_(columns, root.any(axis=0))])
        prior = unroot.T @ unroot  # about the commissioned arm, not about the adopted change
        precision = keep[columns] @ gram[:, columns] + prior
        pull = keep[columns] @ moment - prior @ twin.change[columns]
        step, covariance = fixed.copy(), np.zeros_like(gram)
        step[columns] = solve_valid(twin.arm, twin.coefficients, precision, pull, columns, bare)
        covariance[np.ix_(columns, columns)] = inverse = np.linalg.inv(precision)
        forced = step[columns] - inverse @ pull
        rest = minor @ (self.grams.moment - gram @ step)
        total = step + rest
        return Fit(
            groups,
            support,
            step,
            rest,
            covariance,
            score=support.score - 0.5 * float(forced @ precision @ forced),
            likelihood=float(total @ (self.grams.moment - 0.5 * gram @ total)),
        )

    def _back_at_zero(self, fit: Fit, name: str) -> bool:
        """Whether the group's whole change is below the floor, or would not be selected anew."""
        change, columns = self.twin.change, self.priors[name].columns
        if not self.floor.passes(name, change + fit.step):
            return True
        left = self.grams.moment + self.grams.gram[:, columns] @ change[columns]
        return self._beside_others(name, fit.support.sizes, left).score <= 0.0

    def _bare_last_link(self, fit: Fit) -> Array | None:
        """The last link without its flange load, where that load is known to be a body."""
        twin, arm = self.twin, self.twin.arm
        if arm.layout.last_link not in fit.groups or not flange_load_is_known(twin):
            return None
        last = arm.layout.link(-1)
        if twin.flange_load[0] + fit.step[last][0] < self.floor.settings.smallest_mass:
            return None
        return twin.coefficients[last] - arm.flange_to_link @ twin.flange_load


def flange_load_is_known(twin: Twin) -> bool:
    """False when the flange load holds a guess at what was mounted at commissioning."""
    baseline = twin.baseline
    return baseline is None or baseline.mounted_origin == "declared" or not baseline.mounted.any()

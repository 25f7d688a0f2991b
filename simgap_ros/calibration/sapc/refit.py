"""One support's physically valid fit, with the groups that do not matter left as nuisances."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.calibration.sapc.equations import Equations
from simgap_ros.calibration.sapc.grams import Grams
from simgap_ros.calibration.sapc.selection import GroupPrior, Support, prior_root, rank_supports
from simgap_ros.calibration.solver import solve_valid
from simgap_ros.errors import FitError
from simgap_ros.gaussian import posterior
from simgap_ros.model.arm import Arm
from simgap_ros.settings import Settings
from simgap_ros.twin.twin import Twin

_WIDENING = 2.0  # a size chosen by the same data would shrink the fit and its intervals
_BODY_COST = 12.0  # nats that making the flange load a body of its own may cost
_SHORTEST_LEVER = 2.0  # N m for each kg; an upright arm hardly feels a mass at its flange
# A joint whose model has less friction than this gets a floor that is lower in proportion.
_FULL_FRICTION = 2.0  # N m
_LOWEST_SHARE = 0.15  # of the floor, below which temperature alone would pass it


class Floor:
    """Precise data also reveal changes too small to matter, by their torque in this motion."""

    def __init__(
        self, arm: Arm, equations: Equations, settings: Settings, usual: Array, misread: Array
    ) -> None:
        """A change must also stand out from each joint's `usual` misfit in N m.

        That of an inner link must exceed what the sensors get wrong of the coefficients `misread`.
        """
        self.settings, self._layout, self._usual = settings, arm.layout, usual
        self._design = equations.regressor
        self._of_inner_link = np.hypot(usual, _rms(self._design @ misread))
        self._sliding = 1.0 - equations.stillness
        per_kilogram = self._design[..., arm.layout.link(-1)] @ arm.flange_to_link[:, 0]
        lever = max(float(np.linalg.norm(_rms(per_kilogram))), _SHORTEST_LEVER)
        self._of_link = settings.smallest_mass * lever
        friction = arm.nominal[arm.layout.term("coulomb")]
        share = np.clip(friction / _FULL_FRICTION, _LOWEST_SHARE, 1.0)
        self._of_joint = settings.smallest_torque * np.where(friction > 0.0, share, 1.0)

    def passes(self, group: str, change: Array) -> bool:
        part = self._layout.groups[group]
        torque = self._design[..., part] @ change[part]
        if group.startswith("link"):
            effect = _rms(torque)
            usual = self._usual if group == self._layout.last_link else self._of_inner_link
            return bool(np.linalg.norm(effect) >= self._of_link and (effect > usual).any())
        # Friction is judged while it is defined.
        weights = np.maximum(self._sliding, 1e-3)
        effect = np.sqrt((weights * torque**2).sum(axis=0) / weights.sum(axis=0))
        return bool((effect >= np.maximum(self._of_joint, self._usual)).any())


def _rms(torque: Array) -> Array:
    return np.sqrt(np.mean(torque**2, axis=0))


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
        final, free = self._as_body(replace(fit.support, sizes=sizes), tuple(groups), dropped)
        return replace(final, groups=fit.groups, support=fit.support), free

    def load_alone(self, support: Support, least_size: float) -> Fit:
        """The fit of the last link, whatever its evidence. Drives in `support` are nuisances."""
        last = self.twin.arm.layout.last_link
        sizes = {name: size for name, size in support.sizes.items() if "link" not in name}
        likeliest = self._beside_others(last, sizes, self.grams.moment).sizes[last]
        sizes[last] = max(likeliest, self.priors[last].size_of(self.twin.change), least_size)
        return self._as_body(Support(sizes, 0.0), (last,), np.zeros_like(self.twin.change))[0]

    def _as_body(self, support: Support, groups: tuple[str, ...], fixed: Array) -> tuple[Fit, Fit]:
        """The fit with a flange load that is a valid body, unless the data object; and without."""
        free = self._fit(support, groups, fixed)
        bare = self._bare_last_link(free)
        if bare is not None:
            with suppress(FitError):
                body = self._fit(support, groups, fixed, bare)
                return body if free.score - body.score < _BODY_COST else free, free
        return free, free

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
        """One group at its best size, scored with the support's other groups marginalised.

        For their posterior covariance C, that leaves (I − G·C)·G and (I − G·C)·m.
        """
        gram = self.grams.gram
        others = self.root({group: size for group, size in sizes.items() if group != name})
        keep = np.eye(len(gram)) - gram @ posterior(gram, moment, others)[1]
        ranked = rank_supports(keep @ gram, keep @ moment, {name: self.priors[name]})
        return next(support for support in ranked if support.sizes)

    def _fit(
        self, support: Support, groups: tuple[str, ...], fixed: Array, bare: Array | None = None
    ) -> Fit:
        """Minimise ½·xᵀΛx − pullᵀx over the valid steps x in `groups`, given the step `fixed`.

        Λ is the Gram matrix with the support's other groups marginalised, plus the prior's
        precision. The score loses what validity adds to that minimum.
        """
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
        if arm.layout.last_link not in fit.groups or not flange_load_is_a_body(twin):
            return None
        last = arm.layout.link(-1)
        if twin.flange_load[0] + fit.step[last][0] < self.floor.settings.smallest_mass:
            return None
        return twin.coefficients[last] - arm.flange_to_link @ twin.flange_load


def flange_load_is_a_body(twin: Twin) -> bool:
    """False when the flange load holds a guess at what was mounted at commissioning."""
    baseline = twin.baseline
    return baseline is None or baseline.mounted_origin == "declared" or not baseline.mounted.any()

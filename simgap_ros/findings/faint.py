"""A delay or a gain error that free coefficients hide, weighed against sparse changes of them.

Free coefficients imitate nine tenths of a wrist's delay. But to imitate it, several groups must
change together and by just the right amounts, and the marginal likelihood charges for that.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from simgap_ros.arrays import Array, Indices
from simgap_ros.findings.scene import Scene, wide_root
from simgap_ros.findings.signature import WHOLE, Match, Signature, on_joint
from simgap_ros.findings.signatures import signatures
from simgap_ros.gaussian import Gaussian, log_evidence, log_evidence_of_posterior, posterior
from simgap_ros.model.arm import Arm

_KINDS = ("delay", "sensor_gain")
_FINALISTS = 3  # each costs three searches for a prior
_CLIPPED_AT = (0.6, 0.7, 0.8, 0.9)  # of the peak

_WIDTHS = 10.0 ** np.arange(-4.0, 0.1, 0.5)  # of a group's prior, over the wide one's
_CHANGE_COST = 2.5  # natural logarithm of the odds against a change of one group, of one width
_SWEEPS = 4  # at most


class FaintSearch:
    """For a scene with no fault in its fit, whose twin has these coefficients."""

    def __init__(self, scene: Scene, coefficients: Array) -> None:
        self._root, self._groups = grouped_root(scene.arm, coefficients)
        self._scene = scene.under(self._root)
        self._signatures = signatures(scene)
        self._wide = np.ones(len(self._scene.fit.mean))

    def strongest(self) -> Match | None:
        suspects = [each for each in self._signatures if each.kind in _KINDS]
        if not suspects:
            return None
        widths = self._widths_beside(suspects)
        finalists = self._screened(suspects, widths)[:_FINALISTS]
        found = [self._weighed(each.signature, widths) for each in finalists if each.evidence > 0.0]
        if not found:
            return None
        match, widths = max(found, key=lambda pair: pair[0].evidence)
        # Another fault, too small to be named, may fit better still.
        best = self._screened([*self._signatures, *self._clippings(match)], widths)[0].signature
        return match if best is match.signature and match.matters() else None

    def narrowed(self, joint: int | None) -> Scene:
        """The scene under the likeliest sparse prior, whatever this joint's timing."""
        free = [each for each in self._signatures if (each.kind, each.joint) == ("delay", joint)]
        return self._scene.under(self._root * self._widths_beside(free)[: self._root.shape[1]])

    def _clippings(self, match: Match) -> list[Signature]:
        """A clipped torque reads low too, and noise may hide its flat top."""
        own, expected = match.signature, self._scene.expected
        if own.kind != "sensor_gain" or match.size > 0.0:
            return []
        levels = np.outer(_CLIPPED_AT, np.abs(expected).max(axis=0))
        losses = [on_joint(np.clip(expected, -at, at) - expected, own.joint) for at in levels]
        return [Signature("saturation", own.joint, lost, 1.0, WHOLE, 1) for lost in losses]

    def _widths_beside(self, free: list[Signature]) -> Array:
        start = np.append(self._wide, np.ones(len(free)))
        return self._priors(free).likeliest(start).widths[: len(self._wide)]

    def _weighed(self, suspect: Signature, start: Array) -> tuple[Match, Array]:
        """The sound arm gets a likeliest prior of its own, so that a true change is no fault."""
        priors = self._priors([suspect])
        faulty = priors.likeliest(np.append(start, 1.0))
        widths = faulty.widths[:-1]
        sound = max(
            priors.likeliest(np.append(w, 0.0)).log_likelihood for w in (widths, self._wide)
        )
        size = priors.posterior(faulty.widths)[0][-1:] * suspect.typical
        return Match(suspect, size, faulty.log_likelihood - sound), widths

    def _screened(self, candidates: list[Signature], widths: Array) -> list[Match]:
        """Strongest first, of those whose size has a possible sign."""
        regression, wide = self._scene.regression, self._scene.fit
        fit = regression.solve(wide.design * widths, wide.noise)
        results = regression.screen(fit, [each.columns * each.typical for each in candidates])
        matches = [
            Match(each, estimate * each.typical, evidence)
            for each, (estimate, evidence) in zip(candidates, results, strict=True)
        ]
        possible = [match for match in matches if match.size * match.signature.sign >= 0.0]
        return sorted(possible, key=lambda match: -match.evidence)

    def _priors(self, faults: list[Signature]) -> SparsePriors:
        regression, fit = self._scene.regression, self._scene.fit
        extra = [regression.transform(each.columns * each.typical) for each in faults]
        design = np.concatenate([fit.design, *extra], axis=2)
        return SparsePriors(*regression.normal_equations(design, fit.noise), self._groups)


def grouped_root(arm: Arm, coefficients: Array) -> tuple[Array, list[Indices]]:
    """A wide root, and its columns that change together.

    Offsets and stiction are in no group, since they differ in every run.
    """
    layout, root = arm.layout, wide_root(arm)
    owner = np.argmax(root != 0.0, axis=0)  # the root is triangular
    links = np.r_[layout.links].reshape(layout.joints, -1)
    friction = np.column_stack([layout.term("coulomb"), layout.term("viscous")])
    single = np.r_[layout.term("quadratic"), layout.armature]
    groups = [np.flatnonzero(np.isin(owner, each)) for each in (*links, *friction, *single)]
    # Warmth scales all of a joint's friction at once, much as a gain error does.
    scaled = np.zeros((layout.size, layout.joints))
    for joint in range(layout.joints):
        scaled[layout.joint(joint), joint] = coefficients[layout.joint(joint)]
    scaled[layout.term("offset")] = 0.0
    groups += list(root.shape[1] + np.arange(layout.joints)[:, None])
    return np.hstack([root, scaled]), [group for group in groups if len(group)]


@dataclass(frozen=True, eq=False)
class Prior:
    widths: Array  # of each column
    log_likelihood: float  # marginal, less the cost of the groups that have changed


class SparsePriors:
    """For the normal equations of columns whose wide prior is standard normal.

    A column in no group keeps the width that it starts with.
    """

    def __init__(self, gram: Array, score: Array, groups: list[Indices]) -> None:
        self._gram, self._score, self._groups = gram, score, groups
        self._grouped = np.concatenate(groups)

    def likeliest(self, start: Array) -> Prior:
        """A local best. Unchanged groups share one width, since no twin is exact."""
        widths = self._swept(start, _WIDTHS[0])
        floor = max(_WIDTHS[::2], key=lambda each: self._judged(widths, each).log_likelihood)
        return self._judged(widths if floor == _WIDTHS[0] else self._swept(widths, floor), floor)

    def posterior(self, widths: Array) -> Gaussian:
        """In units of the widths."""
        return posterior(*self._scaled(widths))

    def _scaled(self, widths: Array) -> tuple[Array, Array]:
        return self._gram * np.outer(widths, widths), widths * self._score

    def _judged(self, widths: Array, floor: float) -> Prior:
        widths = widths.copy()
        widths[self._grouped] = np.maximum(widths[self._grouped], floor)
        changed = sum(widths[group[0]] > floor for group in self._groups)
        return Prior(widths, log_evidence(*self._scaled(widths)) - _CHANGE_COST * changed)

    def _swept(self, start: Array, floor: float) -> Array:
        """Give each group in turn its likeliest width, until none moves."""
        widths, choices = start.copy(), _WIDTHS[floor <= _WIDTHS]
        for _ in range(_SWEEPS):
            before, (mean, covariance) = widths.copy(), self.posterior(widths)
            for group in self._groups:
                own = Gaussian(mean[group], covariance[np.ix_(group, group)])
                fitted = log_evidence_of_posterior(own, choices / widths[group[0]])
                best = int(np.argmax(fitted - _CHANGE_COST * (choices > floor)))
                if choices[best] != widths[group[0]]:
                    widths[group] = choices[best]
                    mean, covariance = self.posterior(widths)
            if np.array_equal(before, widths):
                break
        return widths

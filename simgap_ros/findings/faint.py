"""A delay or a gain error that free coefficients hide, weighed against sparse changes of them."""

from __future__ import annotations

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.findings.match import Match
from simgap_ros.findings.priors import grouped_root
from simgap_ros.findings.scene import Scene
from simgap_ros.findings.signature import WHOLE, Signature, on_joint
from simgap_ros.findings.signatures import signatures
from simgap_ros.findings.sparse_prior import SparsePriors

_KINDS = ("delay", "sensor_gain")
_FINALISTS = 3
_CLIPPED_AT = (0.6, 0.7, 0.8, 0.9)  # of the peak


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

"""Name faults one at a time, for as long as one explains what the twin's groups cannot."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.calibration.twin import Nuisance, Twin
from simgap_ros.findings.drive_limit import drive_limits
from simgap_ros.findings.finding import EVIDENCE, Finding
from simgap_ros.findings.joint_terms import joint_terms
from simgap_ros.findings.quantisation import quantisation
from simgap_ros.findings.regression import Fit
from simgap_ros.findings.scene import Scene
from simgap_ros.findings.signatures import Signature, signatures
from simgap_ros.findings.timing import DECISIVE, Shift, leftover_shift, signal_odds
from simgap_ros.findings.wording import worded
from simgap_ros.signals.builder import build_rows
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.samples import Samples

_SMALLEST_EFFECT = 0.005  # N m RMS; less is below any torque sensor's resolution
_SCREENED = 3.0  # evidence, with the noise held, at which a fault is worth a full fit
_MISFIT_LEFT = 0.1  # share of a joint's slow misfit that may outlast a true fault's removal
_FINALISTS = 3
_MOST_FAULTS = 6
_FEWEST_ROWS = 40
_TIMING_PASSES = 4
_SETTLED = 0.1  # of a shift, that may be left when it has been undone
# Their columns are approximate, and what they miss must not be named as something else.
_ROUGH_KINDS = ("saturation", "rate_limit", "deadband", "backlash", "flexibility")


@dataclass(frozen=True, eq=False)
class Explanation:
    """A residual taken apart. The arrays are (rows, joints) in N m."""

    findings: list[Finding]
    scene: Scene | None = None  # None when the samples are too few to fit
    effects: tuple[tuple[str, Array], ...] = ()  # by kind; timing is undone in the scene instead


@dataclass(frozen=True, eq=False)
class _Match:
    signature: Signature
    estimate: Array
    evidence: float

    @property
    def size(self) -> float:
        return float(self.estimate[0] if len(self.estimate) == 1 else np.linalg.norm(self.estimate))

    @property
    def effect(self) -> Array:
        return self.signature.columns @ self.estimate

    @property
    def torque(self) -> float:
        return float(np.sqrt(np.mean(self.effect**2, axis=0)).max())

    def matters(self, slack: float = 1.0) -> bool:
        low, high = self.signature.plausible
        return (
            low / slack <= abs(self.size) <= high * slack
            and self.size * self.signature.sign >= 0.0
            and self.torque * slack >= _SMALLEST_EFFECT
        )

    def finding(self) -> Finding:
        own = self.signature
        size = self.size if own.level is None else own.level
        size = abs(size) if own.kind in ("deadband", "backlash") else size
        return worded(own.kind, own.form, own.joint, size, self.evidence, self.torque)


def find(
    twin: Twin, samples: Samples, conditioning: Conditioning, nuisance: Nuisance | None = None
) -> list[Finding]:
    """The faults in these samples, strongest first.

    Whatever a change of the twin's groups could explain is not named, except for offsets and
    stiction. Nor is the timing in `conditioning`, or an offset that `nuisance` allows for.
    """
    return explain(twin, samples, conditioning, nuisance).findings


def explain(
    twin: Twin, samples: Samples, conditioning: Conditioning, nuisance: Nuisance | None = None
) -> Explanation:
    """`find`, with the fit behind it."""
    findings = quantisation(samples, conditioning.position_scale)
    rows = build_rows(twin.arm, samples, conditioning)
    if len(rows) < _FEWEST_ROWS:
        return Explanation(findings)
    coefficients = twin.coefficients + (0.0 if nuisance is None else nuisance.mean)
    scene, named = Scene(twin.arm, rows, coefficients), list[_Match]()
    taken: list[Signature] = []
    while len(taken) < _MOST_FAULTS and (match := _best_match(scene, taken)):
        taken.append(match.signature)
        if match.signature.kind == "delay":
            samples, scene, finding = _undo_timing(samples, conditioning, scene, match)
            findings += [finding] * (abs(finding.size) >= match.signature.plausible[0])
        else:
            named.append(match)
            scene = scene.including(match.signature.columns * match.signature.typical)
    named = _reestimated(scene, named)
    findings += [match.finding() for match in named]
    effects = [(match.signature.kind, match.effect) for match in named]
    rough = {
        each.joint + 1 for each in taken if each.kind in _ROUGH_KINDS and each.joint is not None
    }
    findings += [each for each in joint_terms(scene, twin, nuisance) if each.joint not in rough]
    clipped = {each.joint for each in findings if each.kind == "saturation"}
    findings += [each for each in drive_limits(scene) if each.joint not in clipped]
    findings.sort(key=lambda finding: -finding.evidence)
    return Explanation(findings, scene, tuple(effects))


def _best_match(scene: Scene, taken: list[Signature]) -> _Match | None:
    candidates = [each for each in signatures(scene) if not _excluded(each, taken)]
    if not candidates:
        return None
    results = scene.regression.screen(
        scene.fit, [each.columns * each.typical for each in candidates]
    )
    screened = [
        _Match(each, estimate * each.typical, evidence)
        for each, (estimate, evidence) in zip(candidates, results, strict=True)
        if evidence > _SCREENED
    ]
    screened = [match for match in screened if match.matters(slack=1.5)]
    finalists = []
    for match in sorted(screened, key=lambda match: -match.evidence)[:_FINALISTS]:
        own = match.signature
        fit = scene.with_columns(own.columns * own.typical)
        estimate = fit.mean[-own.columns.shape[2] :] * own.typical
        refined = _Match(own, estimate, fit.log_likelihood - scene.fit.log_likelihood)
        if own.level is not None or _accounts_for_misfit(refined, scene.fit, fit):
            finalists.append(refined)
    strong = [
        match
        for match in finalists
        if match.evidence > EVIDENCE * len(match.estimate) and match.matters()
    ]
    return max(strong, key=lambda match: match.evidence, default=None)


def _accounts_for_misfit(match: _Match, before: Fit, after: Fit) -> bool:
    """A real arm's misfit resembles some fault in part; a true fault removes nearly all of it."""
    power = np.mean(match.effect**2, axis=0)
    affected = power >= 0.25 * power.max()
    removed = after.quiet | (after.misfit <= _MISFIT_LEFT * before.misfit)
    return bool(removed[affected].all())


def _excluded(candidate: Signature, taken: list[Signature]) -> bool:
    return any(
        each.joint == candidate.joint and each.kind in (candidate.kind, *_ROUGH_KINDS)
        for each in taken
    )


def _undo_timing(
    samples: Samples, conditioning: Conditioning, scene: Scene, match: _Match
) -> tuple[Samples, Scene, Finding]:
    """Undo the shift and measure what is left, until its size and its kind have settled."""
    shift = Shift(match.signature.joint, match.size)
    for _ in range(_TIMING_PASSES):
        undone = shift.undone(samples)
        torque = build_rows(scene.arm, undone, conditioning).torque
        scene = scene.measuring(torque)
        left, odds = leftover_shift(scene, shift)
        odds += signal_odds(samples, scene.rows, replace(shift, size=shift.size + left))
        tried, shift = shift, replace(shift, size=shift.size + left, lag=odds > 0.0)
        if shift.lag == tried.lag and abs(left) < _SETTLED * abs(shift.size):
            break
    if odds > DECISIVE:
        kind, form = "lag", "" if shift.size > 0.0 else "drive"
    else:
        kind, form = "delay", "" if odds < -DECISIVE else "undecided"
    return undone, scene, worded(kind, form, shift.joint, shift.size, match.evidence, match.torque)


def _reestimated(scene: Scene, named: list[_Match]) -> list[_Match]:
    """The faults' sizes from the fit that holds them all."""
    start = len(scene.fit.mean) - sum(len(match.estimate) for match in named)
    matches = []
    for match in named:
        estimate = scene.fit.mean[start : (start := start + len(match.estimate))]
        matches.append(replace(match, estimate=estimate * match.signature.typical))
    return [match for match in matches if match.matters(slack=1.5)]

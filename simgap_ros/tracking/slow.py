"""Changes that no step announces: a load that was swapped unseen or has crept, and wear.

The filter follows the payload and the friction as they drift. Where one stands clear of the adopted
twin and of what the misfit can mimic, it is put back, and the difference is opened as a change.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from simgap_ros.arrays import Array, Indices
from simgap_ros.detection.auditor import LONGEST_LOOK, Presumption
from simgap_ros.detection.evidence import log_sum
from simgap_ros.estimation.belief import UNEVEN_PULL, Belief, Term
from simgap_ros.estimation.causes import FRICTION, LEVER, LOAD_ROOT
from simgap_ros.estimation.state_space import Reading
from simgap_ros.estimation.wear import WearMeter
from simgap_ros.gaussian import SURE, Gaussian, log_density
from simgap_ros.noise.known_poses import is_known
from simgap_ros.noise.ripple import PLAIN_RIPPLE
from simgap_ros.signals.rows import ROW_PERIOD
from simgap_ros.tracking.changes import Change
from simgap_ros.tracking.scores import CYCLE_ROWS
from simgap_ros.tracking.settling import pouring
from simgap_ros.tracking.tracker import Tracker
from simgap_ros.twin.priors import accuracy_covariance, tool_covariance
from simgap_ros.twin.result import Calibration

LONGEST_UNSEEN = 3600.0  # s that a gap counts for at most, and that a start counts for
# No swap, then the sizes (kg) that are tried.
_PRIORS = np.array([tool_covariance(size)[:4, :4] for size in (0.0, 0.15, 0.4, 1.5)])


@dataclass(frozen=True, eq=False)
class Deviation:
    """The tracked payload less the adopted one, as mass and first moments (kg, kg m)."""

    load: Gaussian
    slack: Array  # the covariance of what the misfit can mimic, and of the adopted figures

    @property
    def mass(self) -> float:
        """kg."""
        return float(self.load.mean[0])

    @property
    def spread(self) -> float:
        """kg: the standard deviation of the mass, with the slack."""
        return float(np.sqrt(self.load.covariance[0, 0] + self.slack[0, 0]))

    @property
    def is_likely(self) -> bool:
        return abs(self.mass) > SURE * self.spread

    @property
    def evidence(self) -> float:
        """ln N(m; 0, S + Π) − ln N(m; 0, S), for the deviation m ± S and a swap's prior Π."""
        spreads = self.load.covariance + self.slack + _PRIORS
        densities = log_density(np.tile(self.load.mean, (len(spreads), 1)), spreads)
        return log_sum(densities[1:] - densities[0]) - float(np.log(len(_PRIORS) - 1))

    def rules_out(self, smallest_mass: float) -> bool:
        """Whether |m| + 2·sd is within what `smallest_mass` (kg) or the slack allows."""
        limit = max(SURE * smallest_mass, (SURE + 1.0) * np.sqrt(self.slack[0, 0]))
        return abs(self.mass) + 2.0 * self.load.spread < limit and not self.is_likely


class SlowChanges:
    def __init__(self, tracker: Tracker) -> None:
        self._tracker, self.wear = tracker, WearMeter(tracker.adopted.twin)
        self.in_doubt = False  # motion has yet to confirm the payload; no timeout does
        self.disagrees = False  # it probably differs from the adopted one
        self._unseen = 0.0  # s
        self._since: Reading | None = None  # the first row of a look for a swap
        self._agreed_at = 0.0  # s, when the deviation was last within its spread
        self._ruled_out = np.inf  # kg; a larger deviation cannot have been there all along
        self._unknown = 0.0  # kg by which the payload is yet to be left free
        self._familiar = np.zeros(2)  # looks that found the arm in known poses, and all looks
        self._wear_due = 0  # rows of motion
        tracker.presume = self._presumption

    @property
    def is_looking(self) -> bool:
        """Whether the filter leaves the payload free, so that it may book a swap as anything."""
        return self._since is not None

    def doubt_the_load(self, first: Reading, gap: float, mass: float = LOAD_ROOT[0, 0]) -> None:
        """It may be off by about `mass` kg, or have changed in the `gap` (s) before this row."""
        self._unseen = min(max(gap, self._unseen * self.in_doubt), LONGEST_UNSEEN)
        self.in_doubt, self._since, self._unknown = True, first, mass
        self._familiar, self._ruled_out = np.zeros(2), np.inf
        self.loosen()

    def loosen(self) -> None:
        """An open change's own jump holds any swap, so this waits for it to be settled."""
        tracker, mass = self._tracker, self._unknown
        if mass and tracker.open is None:
            self._unknown = 0.0
            tracker.edit(lambda belief: belief.with_unknown_load(mass))

    def load_was_weighed(self) -> None:
        self.in_doubt, self.disagrees, self._since, self._unknown = False, False, None, 0.0

    def without_swap(self, belief: Belief) -> Belief:
        return belief.given(*self._adopted_payload())

    def deviation(self, belief: Belief) -> Deviation:
        """In poses that the baseline knows, it holds half of what the misfit can mimic."""
        tracker, (known, looks) = self._tracker, self._familiar
        adopted, (mean, covariance) = tracker.adopted, belief.payload
        share = 0.5 if 4 * known >= 3 * max(looks, CYCLE_ROWS / 10) else 1.0
        pull = sum(each.peak.force for each in tracker.changes if each.is_external)
        small = np.hypot(tracker.settings.smallest_mass / 5.0, UNEVEN_PULL * pull / 9.81)
        mimicked = (
            share * tracker.auditor.alternatives.mimicked,
            small * np.array([1, *[LEVER] * 3]),
        )
        slack = np.diag(np.hypot(*mimicked) ** 2) + _doubt(
            adopted, tracker.settings.sensor_accuracy
        )
        return Deviation(Gaussian((mean - adopted.twin.payload)[:4], covariance[:4, :4]), slack)

    def review(self) -> Deviation | None:
        """Call it now and then, while no change is open.

        Returns the deviation when it has just confirmed the load, or is likely after a long look.
        """
        tracker, since, newest = self._tracker, self._since, self._tracker.recent[-1]
        if since is not None and newest.step.moving and tracker.adopted.twin.baseline:
            poses = np.array(tracker.adopted.twin.baseline.poses)
            self._familiar += is_known(poses, newest.step.position), 1
        found, motion = self.deviation(tracker.belief), newest.motion - (since or newest).motion
        # A swap stands for every unseen row, so false alarms keep their rate by the clock.
        swap = since if abs(found.mass) <= self._ruled_out else None
        rows = max(self._unseen / ROW_PERIOD, 1.0) if swap and motion >= CYCLE_ROWS / 2 else 1.0
        self.disagrees = found.is_likely
        self._agreed_at = self._agreed_at if abs(found.mass) > found.spread else newest.time
        # A creep may be more of a load that crept, or the rest of a pull that passed for friction.
        fitted = any(c.grew or not (swap or c.is_load or c.is_external) for c in tracker.changes)
        # What comes while the arm rests is measured against the zero, and is the auditor's to find.
        waits = fitted or (tracker.zero.is_known and not newest.step.moving)
        if (evidence := found.evidence + np.log(rows)) >= tracker.threshold and not waits:
            self._open_load(found, evidence, swap)
            return None
        confirmed = self.in_doubt and found.rules_out(tracker.settings.smallest_mass)
        self.in_doubt &= not confirmed
        if not self.in_doubt:
            self._ruled_out = min(self._ruled_out, abs(found.mass) + 2.0 * found.spread)
        negligible = abs(found.mass) + SURE * found.load.spread < SURE * found.slack[0, 0] ** 0.5
        over = motion >= LONGEST_LOOK or (since is not None and negligible and not self.in_doubt)
        if over and not tracker.evidence_is_rising:
            self._since = None
            if not self.in_doubt and not found.is_likely:
                tracker.edit(self.without_swap)
        return found if confirmed or (over and found.is_likely and self._since is None) else None

    def review_wear(self) -> None:
        """Likewise. A cycle's misfit can pass for wear, so that is suspected only seldom."""
        tracker, newest = self._tracker, self._tracker.recent[-1]
        twin, causes = tracker.adopted.twin, tracker.library.of(FRICTION)
        if twin.baseline is None or newest.motion < self._wear_due:
            return
        if tracker.belief.ripple > PLAIN_RIPPLE:
            return
        reference = twin.baseline.covariance, tracker.adopted.covariance
        standing = {each.cause for each in tracker.changes}
        ignored = [joint for joint, cause in enumerate(causes) if cause in standing]
        worn = self.wear.worn(tracker.belief, twin, reference, tracker.settings, ignored)
        if worn is not None:
            (joint, growth), self._wear_due = worn, newest.motion + 3 * CYCLE_ROWS
            before = self.wear.without_drift(tracker.belief, twin, np.add(*reference), joint)
            text = f"The friction of joint {joint + 1} has grown by {growth:.2f} N m."
            change = Change(newest.time, before, 0.0, (causes[joint].group,), "wear", text)
            change.cause, change.term = causes[joint], Term(causes[joint].columns)
            tracker.uncover(change, [newest])

    def _open_load(self, found: Deviation, evidence: float, swap: Reading | None) -> None:
        """After a swap the new offsets may hold part of it, so they are learnt anew."""
        tracker, (states, adopted) = self._tracker, self._adopted_payload()
        load, newest = tracker.library.load, tracker.recent[-1]
        text = f"The payload has changed by {found.mass:+.2f} ± {2.0 * found.spread:.2f} kg"
        before, rows = tracker.belief.replaced(states, *adopted), [newest]
        change = Change(self._agreed_at, before, evidence, (load.group,), cause=load)
        if swap is None:
            change.origin, change.finding = "creep", f"{text}, little by little."
            change.term = Term(load.columns, pouring(found.mass, change.age(newest.time)))
            change.steady, change.grew = (newest.time, found.mass), True
            change.doubt = found.mass**2 / 4.0  # the offsets may have taken up as much again
        else:
            change.origin, change.finding = "swap", f"{text} since the arm was last watched."
            change.term, change.onset = Term(load.columns), max(swap.time, tracker.gap_until)
            change.before = replace(before.afresh(tracker.adopted, before.terms), last=None)
            rows = tracker.since(max(tracker.steady_since, tracker.gap_until))
        self.load_was_weighed()
        tracker.uncover(change, rows)

    def _adopted_payload(self) -> tuple[Indices, Gaussian]:
        """The payload's states, and their adopted figures."""
        adopted, space = self._tracker.adopted, self._tracker.belief.space
        last, states = space.arm.layout.link(-1), np.arange(space.size)[space.payload]
        return states, Gaussian(adopted.twin.change[last], adopted.covariance[last, last])

    def _presumption(self, belief: Belief) -> Presumption | None:
        """That the deviation is within its slack: L⁻¹ of it is N(0, I), for L·Lᵀ = S."""
        if self._since is None:
            return None
        found = self.deviation(belief)
        whitener = np.linalg.inv(np.linalg.cholesky(found.load.covariance + found.slack))
        on_states = whitener @ belief.space.arm.link_to_flange[:4]
        return Presumption(on_states, whitener @ found.load.mean, max(found.evidence, 0.0))


@lru_cache(maxsize=2)
def _doubt(adopted: Calibration, accuracy: float) -> Array:
    """The covariance of the adopted payload's mass and first moments."""
    arm, last = adopted.twin.arm, adopted.twin.arm.layout.link(-1)
    fitted = arm.link_to_flange @ adopted.covariance[last, last] @ arm.link_to_flange.T
    return (fitted + accuracy_covariance(adopted.twin.payload, accuracy))[:4, :4]

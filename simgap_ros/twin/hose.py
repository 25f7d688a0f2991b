"""A load's own mass, from the apparent mass that the flange bears.

A steady upward pull f and a mass of −f/g give the same torques at rest. So a twin holds the
apparent load, which weight measures closely, and only inertia shows the *lift* between the two:

    own mass = apparent mass + lift,    lift = f / g.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from simgap_ros.twin.priors import Z_95

HOSE_FORCE = 5.0  # N, standard deviation of what a hose or a cable pulls with
_SHOWN = 3.5  # standard deviations from zero, beyond which there is a hose

Interval = tuple[float, float]


@dataclass(frozen=True)
class Lift:
    """What the inertia says of the lift if there is a hose: N(mean, spread²), in kg."""

    mean: float
    spread: float

    @classmethod
    def given(cls, information: float, moment: float, mimicked: float = 0.0) -> Lift:
        """From data with the log-likelihood moment·x − ½·information·x², for a lift of x kg.

        The arm's misfit may pass for a lift of about `mimicked` kg, which no more data average out.
        """
        trust = 1.0 / (1.0 + information * mimicked**2)
        variance = 1.0 / (trust * information + UNSEEN_LIFT.spread**-2)
        return cls(variance * trust * moment, variance**0.5)

    @property
    def is_shown(self) -> bool:
        return abs(self.mean) > _SHOWN * self.spread

    def own_mass(self, apparent: float, interval: Interval) -> tuple[float, Interval]:
        """The body's mass and its 95 % interval, from the apparent ones, in kg.

        Until the inertia has shown a hose, the mass is the apparent one, and the interval holds
        with a hose and without.
        """
        if self == NO_LIFT:
            return apparent, interval
        centre = apparent + self.mean
        below, above = np.hypot(np.subtract(interval, apparent), Z_95 * self.spread).tolist()
        if self.is_shown:
            return centre, (centre - below, centre + above)
        return apparent, (min(interval[0], centre - below), max(interval[1], centre + above))


NO_LIFT = Lift(0.0, 0.0)  # a part, a tool's given figures, or the owner's word
UNSEEN_LIFT = Lift(0.0, HOSE_FORCE / 9.81)  # nothing is known of the inertia

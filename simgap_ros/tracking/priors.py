"""The prior odds of each explanation, from what physics allows and from what the cell expects."""

from __future__ import annotations

from dataclasses import dataclass

from simgap_ros.estimation.causes import FRICTION, LOAD, PRESS, Cause

# Natural logarithms of odds, to be added to those of the table of causes.
UNLIKELY, RARE, IMPOSSIBLE = -3.0, -6.0, -1e3
_WEAK = 0.3  # kg; hands and benches seldom push with less than its weight


@dataclass(frozen=True)
class Circumstances:
    """How a change came about, as far as that bears on what it is."""

    routine: frozenset[str] = frozenset()  # the setting `expect`
    removable: float = float("inf")  # kg that could come off the flange
    held: float = 0.0  # kg of a load that came lately, and so may go again
    activity: float = 0.0  # at the onset: 1 in motion, fading to 0 at rest
    unseen: bool = False  # it came during a gap in the stream
    gradual: bool = False  # it came without a step
    level: bool = False  # the flange has kept its height since, as it does on a bench
    lasted: bool = False  # for longer than `longest_hold`
    handled: float = 0.0  # from 0 to 1: a varying force was on the moving arm just before
    rippled: bool = False  # an aliased ripple passes for friction
    suspect: Cause | None = None  # the filter's slow drift has shown it already

    def log_prior(self, cause: Cause) -> float:
        """ln of the odds of this cause against no change."""
        if cause is self.suspect:
            return -2.0 * RARE
        if self.rippled and cause.model is FRICTION:
            return IMPOSSIBLE
        needs = cause.model.routine
        unexpected = bool(self.routine and needs) and needs not in self.routine
        return cause.model.log_prior + UNLIKELY * (unexpected and not self.lasted)

    def mass_or_force(self, load: Cause, press: Cause, mass: float, spread: float) -> list[float]:
        """The log priors of a load and of a vertical force, which both weigh `mass` ± `spread` kg.

        Weight cannot tell the two apart, and inertia only slowly, so these often decide.
        """
        as_load, as_force = self.log_prior(load), self.log_prior(press)
        as_force += UNLIKELY * (abs(mass) < _WEAK) + RARE * (self.lasted and not self.level)
        as_load -= RARE * self.unseen
        fresh = not (self.lasted or self.unseen or load is self.suspect)
        if mass > 0.0:  # a bench cannot pull, and a hand seldom pulls straight down
            return [
                as_load + RARE * self.handled * fresh,
                as_force + (UNLIKELY if self.level else RARE),
            ]
        if mass + 3.0 * spread < -self.removable:
            return [as_load + IMPOSSIBLE, as_force]
        if self.gradual and -mass < self.held:  # poured out, unless a bench is taking it over
            return [LOAD.log_prior, LOAD.log_prior if self.level else PRESS.log_prior + UNLIKELY]
        if fresh and not self.held:  # a tool is taken off a resting arm, and is never routine
            as_load = PRESS.log_prior + RARE * self.activity + UNLIKELY * bool(self.routine)
        return [as_load, as_force - RARE * self.activity * self.level]

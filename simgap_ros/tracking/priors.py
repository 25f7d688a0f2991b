"""The prior odds of each explanation, from what physics allows and from what the cell expects."""

from __future__ import annotations

from dataclasses import dataclass

from simgap_ros.estimation.causes import FRICTION, LINK, LOAD, PRESS, CauseModel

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

    def log_prior(self, model: CauseModel) -> float:
        """ln of the odds of such a cause against no change."""
        if (self.rippled and model is FRICTION) or (self.level and model is LINK):
            return IMPOSSIBLE
        unexpected = bool(self.routine and model.routine) and model.routine not in self.routine
        return model.log_prior + UNLIKELY * (unexpected and not self.lasted)

    def mass_or_force(self, mass: float, spread: float, ramp: bool) -> tuple[float, float]:
        """The log priors of a load and of a vertical force, which both weigh `mass` ± `spread` kg.

        Weight cannot tell the two apart, and inertia only slowly, so these often decide.
        """
        as_load, as_force = self.log_prior(LOAD) - RARE * self.unseen, self.log_prior(PRESS)
        as_force += UNLIKELY * (abs(mass) < _WEAK) + RARE * (self.lasted and not self.level)
        fresh = not (self.lasted or self.unseen)
        if mass > 0.0:  # a bench cannot pull, and a hand seldom pulls straight down
            swelling = max(self.handled, min(mass / _WEAK, 1.0) * (ramp and not self.held))
            return as_load + 2.0 * RARE * swelling**2 * fresh, as_force + RARE
        if mass + 3.0 * spread < -self.removable:
            return IMPOSSIBLE, as_force
        if self.gradual and -mass < self.held:  # poured out, unless a bench is taking it over
            return LOAD.log_prior, LOAD.log_prior if self.level else PRESS.log_prior + UNLIKELY
        if not (self.held or self.unseen) and (fresh or self.level):
            # A tool is taken off a resting arm, and is never routine.
            as_load = PRESS.log_prior + UNLIKELY * bool(self.routine)
            as_load += RARE * max(self.activity, self.level)
        return as_load, as_force - RARE * self.activity * self.level

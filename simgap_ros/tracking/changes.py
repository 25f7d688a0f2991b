"""The one record of something that has come between the arm and its adopted twin."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from simgap_ros.estimation.belief import Belief, Term
from simgap_ros.estimation.causes import FRICTION, LOAD, LOAD_ROOT, Cause
from simgap_ros.estimation.state_space import Reading
from simgap_ros.gaussian import Gaussian

NO_LOAD = Gaussian(np.zeros(10), np.zeros((10, 10)))


class Contact(NamedTuple):
    """The peak of a force."""

    force: float  # N at the flange
    force_sd: float
    torque: float  # N m on a joint


@dataclass(eq=False)
class Change:
    """Open from its detection until it is explained. It then stands until it goes or is adopted."""

    onset: float | None  # s; None: before this run
    before: Belief  # from just before it
    evidence: float = 0.0  # of the e-detector, as a natural logarithm
    suspects: tuple[str, ...] = ()  # groups, likeliest first
    origin: str = ""  # "swap", "wear" or "creep", if the filter's slow drift showed it
    finding: str = ""  # what did, in words
    earlier: Sequence[Reading] = ()  # the last rows before it
    motion: int = 0  # the run's rows of motion when it became steady
    lasted: bool = False  # for longer than `longest_hold`
    term: Term = field(default_factory=lambda: Term(np.zeros(0, int)))  # once it stands
    cause: Cause | None = None
    weights: Gaussian = NO_LOAD  # of its term
    doubt: float = 0.0  # kg² by which the flange's load may be wrong while it stands
    lifted: Gaussian | None = None  # its load when it came, if that has since changed gradually
    steady: tuple[float, float] = (0.0, 0.0)  # since when (s) a drifting one has had which mass
    grew: bool = False  # it came little by little, so the filter has taken up some of it
    peak: Contact = Contact(0.0, 0.0, 0.0)

    @property
    def is_load(self) -> bool:
        return self.cause is not None and self.cause.model is LOAD

    @property
    def is_friction(self) -> bool:
        return self.cause is not None and self.cause.model is FRICTION

    @property
    def is_external(self) -> bool:
        return self.cause is not None and self.cause.model.external

    @property
    def is_mixed(self) -> bool:
        """Whether it is a steady sum of several causes."""
        return self.cause is self.before.space.library.everything

    @property
    def is_drifting(self) -> bool:
        return self.term.drift is not None

    @property
    def load(self) -> Gaussian:
        """What it adds to the flange's load, as ten parameters in that frame."""
        return self.weights.mapped(LOAD_ROOT) if self.is_load else NO_LOAD

    @property
    def mass(self) -> float:
        """kg."""
        return float(LOAD_ROOT[0] @ self.weights.mean) if self.is_load else 0.0

    def age(self, now: float) -> float:
        """s."""
        return np.inf if self.onset is None else now - self.onset

    def weigh(self, belief: Belief) -> None:
        """Bring its weights ξ up to date."""
        self.weights = belief.marginal(belief.block(self.term))


def sum_of(loads: Iterable[Gaussian]) -> Gaussian:
    """N(Σ mean, Σ covariance), of independent loads."""
    means, covariances = zip(NO_LOAD, *loads, strict=True)
    return Gaussian(sum(means[1:], means[0].copy()), sum(covariances[1:], covariances[0].copy()))

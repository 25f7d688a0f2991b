"""The one record of something that has come between the arm and its adopted twin."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from simgap_ros.arrays import Array, Indices
from simgap_ros.estimation.belief import Belief, Term
from simgap_ros.estimation.causes import LOAD, LOAD_ROOT, Cause
from simgap_ros.estimation.state_space import Reading
from simgap_ros.gaussian import Gaussian
from simgap_ros.signals.rows import ROW_PERIOD
from simgap_ros.tracking.priors import Circumstances

NO_LOAD = Gaussian(np.zeros(10), np.zeros((10, 10)))
_BENCH = 0.03  # m that a flange may move while a bench still bears its load
_TURNED = 0.08  # rad in joint space that show as much, where the flange stays in its place


class Contact(NamedTuple):
    """The peak of a force."""

    force: float  # N at the flange
    force_sd: float
    torque: float  # N m on a joint


class Path(NamedTuple):
    """Where the flange has been from one row to another: a box in the base's axes, in m."""

    first: Reading
    last: Reading
    low: Array
    high: Array

    @classmethod
    def at(cls, first: Reading) -> Path:
        return cls(first, first, first.place, first.place)

    def through(self, rows: Sequence[Reading]) -> Path:
        places = np.array([self.low, self.high, *(row.place for row in rows)])
        return Path(self.first, (rows or [self.last])[-1], places.min(axis=0), places.max(axis=0))

    @property
    def rows(self) -> int:
        return round((self.last.time - self.first.time) / ROW_PERIOD) + 1

    @property
    def motion(self) -> int:
        """In rows."""
        return self.last.motion - self.first.motion

    @property
    def has_left(self) -> bool:
        """Whether the arm has left the place where a bench could be bearing a part."""
        travel = np.linalg.norm(self.last.step.position - self.first.step.position)
        return bool((self.high - self.low).max() > _BENCH or travel > _TURNED)

    def is_level(self, gravity: Array) -> bool:
        return bool((self.high - self.low) @ np.abs(gravity) < _BENCH * np.linalg.norm(gravity))


@dataclass(eq=False)
class Change:
    """Open from its detection until it is explained. It then stands, until it goes or is adopted.

    A standing change keeps the columns of its `rivals` in the filter, so that further motion can
    still overturn its `cause`.
    """

    onset: float | None  # s; None: before this run
    before: Belief  # from just before it
    evidence: float = 0.0  # of the e-detector, as a natural logarithm
    suspects: tuple[str, ...] = ()  # groups, likeliest first
    origin: str = ""  # "swap", "wear" or "creep", if the filter's slow drift showed it
    finding: str = ""  # what did, in words
    earlier: Sequence[Reading] = ()  # the last rows before it
    circumstances: Circumstances = Circumstances()
    path: Path | None = None  # since it became steady
    term: Term = field(default_factory=lambda: Term(np.zeros(0, int)))  # once it stands
    cause: Cause | None = None
    rivals: tuple[Cause, ...] = ()  # that could once have been its cause, that one included
    lead: float = np.inf  # in score, over those that a twin could hold if it cannot, and back
    doubt: float = 0.0  # kg², of whether it is a mass or a force
    weights: Gaussian = NO_LOAD  # of its cause
    lifted: Gaussian | None = None  # its load when it came, if that has since changed gradually
    steady: tuple[float, float] = (0.0, 0.0)  # since when (s) a drifting one has had which mass
    grew: bool = False  # its mass has changed little by little, so it is no tool
    peak: Contact = Contact(0.0, 0.0, 0.0)

    @property
    def is_load(self) -> bool:
        return self.cause is not None and self.cause.model is LOAD

    @property
    def is_external(self) -> bool:
        return self.cause is not None and self.cause.model.external

    @property
    def is_drifting(self) -> bool:
        return self.term.drift is not None

    @property
    def columns(self) -> Indices:
        """Of the library: those that `weights` belong to."""
        return self.cause.columns if self.cause and self.rivals else self.term.columns

    @property
    def load(self) -> Gaussian:
        """What it adds to the flange's load, as ten parameters in that frame."""
        return self.weights.mapped(LOAD_ROOT) if self.is_load else NO_LOAD

    @property
    def mass(self) -> float:
        """kg."""
        return float(LOAD_ROOT[0] @ self.weights.mean) if self.is_load else 0.0

    @property
    def motion(self) -> int:
        """Rows of motion since it became steady."""
        return 0 if self.path is None else self.path.motion

    def age(self, now: float) -> float:
        """s."""
        return np.inf if self.onset is None else now - self.onset


def sum_of(loads: Iterable[Gaussian]) -> Gaussian:
    """N(Σ mean, Σ covariance), of independent loads."""
    means, covariances = zip(NO_LOAD, *loads, strict=True)
    return Gaussian(np.sum(means, axis=0), np.sum(covariances, axis=0))

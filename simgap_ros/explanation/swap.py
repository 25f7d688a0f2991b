"""Whether the load changed while nobody watched: before a start, or during a gap.

The filter holds a load of unknown size from the run's first row. At first the new sensor offsets
can hide it; motion tells them apart.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.detection.auditor import Presumption
from simgap_ros.detection.evidence import log_sum
from simgap_ros.estimation.belief import Belief
from simgap_ros.estimation.causes import Cause
from simgap_ros.gaussian import Gaussian, log_density
from simgap_ros.signals.rows import ROW_PERIOD
from simgap_ros.twin.priors import tool_covariance

LONGEST_UNSEEN = 3600.0  # s that a gap counts for at most, and that a start counts for
LONGEST_LOOK = 2400  # rows of motion; a vague baseline may never rule out a small swap
_FIRST_ROWS = 100  # of motion, before a swap that no single row shows is believed
# No swap, then the sizes (kg) that are bet on.
_PRIORS = np.array([tool_covariance(size)[:4, :4] for size in (0.0, 0.15, 0.4, 1.5)])
_CONFIRMING = 3.0  # times the smallest mass that matters: a swap that large must be ruled out
_SURE = 3.0  # standard deviations


@dataclass(frozen=True, eq=False)
class SwapReading:
    """`load` is the filter's; `mimicked` (kg, kg m) is what the misfit of a work area can mimic."""

    load: Gaussian
    mimicked: Array
    motion: int  # rows
    unseen: float  # s

    @property
    def mass(self) -> float:
        return float(self.load.mean[0])

    @property
    def spread(self) -> float:
        """A repeated cycle averages the noise away, but not what its misfit mimics."""
        return float(np.hypot(self.load.spread, self.mimicked[0]))

    @property
    def likely(self) -> bool:
        return abs(self.mass) > _SURE * self.spread

    @property
    def largest(self) -> float:
        """The heaviest swap that the data allow, in kg."""
        return abs(self.mass) + _SURE * self.spread

    @property
    def evidence(self) -> float:
        """The swap stands for every row that went unseen, and weighs as much as they do.

        So the mean time between false alarms holds by the clock.
        """
        rows = min(self.unseen, LONGEST_UNSEEN) / ROW_PERIOD if self.motion >= _FIRST_ROWS else 1.0
        return _swap_evidence(self.load, self.mimicked) + float(np.log(rows))

    @property
    def is_negligible(self) -> bool:
        """Whether further motion could only show the misfit."""
        return abs(self.mass) + _SURE * self.load.spread < _SURE * float(self.mimicked[0])

    def rules_out(self, smallest_mass: float) -> bool:
        limit = max(_CONFIRMING * smallest_mass, 4.0 * float(self.mimicked[0]))
        return abs(self.mass) + 2.0 * self.load.spread < limit and not self.likely


def no_swap(belief: Belief, swap: Cause, mimicked: Array) -> Presumption:
    """What the auditor presumes meanwhile: the load is within what the misfit can mimic.

    The whitener is L⁻¹·R, where R takes the weights to mass and first moments, and L·Lᵀ is their
    covariance plus diag(mimicked²).
    """
    load, root = belief.load([swap]), belief.space.library.load_root[:4]
    factor = np.linalg.cholesky(load.covariance[:4, :4] + np.diag(mimicked**2))
    against = max(_swap_evidence(load, mimicked), 0.0)
    return Presumption(belief.block(swap), np.linalg.solve(factor, root), against)


def _swap_evidence(load: Gaussian, mimicked: Array) -> float:
    """ln N(m; 0, S + Π) − ln N(m; 0, S), for mass and first moments m ± S and a swap's prior Π."""
    mean, spreads = load.mean[:4], load.covariance[:4, :4] + np.diag(mimicked**2) + _PRIORS
    densities = log_density(np.tile(mean, (len(spreads), 1)), spreads)
    return log_sum(densities[1:] - densities[0]) - float(np.log(len(_PRIORS) - 1))

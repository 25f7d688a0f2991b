"""Notice when an arm that has long repeated itself leaves the poses that it knows.

A repeated cycle makes a filter sure of links that only cancel that cycle's misfit. Elsewhere they
can be off by ten times the misfit.
"""

from __future__ import annotations

import math

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.noise.known_poses import KEPT, NEAR

_ROUTINE = 200.0  # rad among known poses, some minutes' work, after which a new one counts fully
_SETTLING = 6.0  # rad among known poses after which an area is new no more
_BREAK = 10.0  # rad among new poses that break a routine; varied work never has one


class Explorer:
    def __init__(self, joints: int) -> None:
        self.distance = 0.0  # rad of travel in new areas, since the first row
        self._poses = np.full((KEPT, joints), np.inf)
        self._count = self._nearest = 0
        self._routine = self._newness = 0.0

    @property
    def in_routine(self) -> bool:
        """Whether the arm has kept to known poses for so long that it only repeats itself."""
        return self._routine >= _ROUTINE

    def move(self, position: Array, travel: float) -> None:
        """To this position, by a `travel` in rad."""
        offset = self._poses[self._nearest] - position  # mostly still near, which saves the search
        if offset @ offset > NEAR**2:
            self._search(position)
        self._newness = max(self._newness - travel / _SETTLING, 0.0)
        new = self._newness * travel
        self._routine = min(self._routine * math.exp(-new / _BREAK) + travel - new, _ROUTINE)
        if self._routine > _BREAK:
            self.distance += new * (self._routine / _ROUTINE) ** 2

    def _search(self, position: Array) -> None:
        squares = np.square(self._poses[: self._count + 1] - position).sum(axis=1)
        self._nearest = int(squares.argmin())
        if squares[self._nearest] > NEAR**2:
            self._nearest = self._count % KEPT
            self._poses[self._nearest] = position
            self._count, self._newness = self._count + 1, 1.0

"""A known load on the flange."""

from __future__ import annotations

from dataclasses import dataclass

from simgap_ros.arrays import Array

BARE = "bare"  # the reserved name of the empty flange
COMMISSIONED = "as commissioned"  # the load of that day, where it was not the bare flange


@dataclass(frozen=True, eq=False)
class Tool:
    """A whole flange load, as ten inertial parameters in the flange frame."""

    name: str
    parameters: Array
    covariance: Array | None = None  # None for figures that the user gave
    origin: str = "given"  # or "measured", when the loop verified it

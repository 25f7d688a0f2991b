"""Which links and joints have changed, and which of them the data leave open."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Literal

PartState = Literal["unchanged", "changed", "undecided", "suspect"]
ALARMED_STATES = ("suspect", "collecting", "verifying", "unexplained")


def part_states(
    support: Sequence[str],
    ties: Iterable[Sequence[str]] = (),
    suspects: Sequence[str] = (),
    explained: bool = True,
) -> dict[str, PartState]:
    """The state of every group that is not unchanged.

    A group counts as changed only if every tied support holds it, and they explain the data.
    """
    supports = [support, *ties]
    states: dict[str, PartState] = {}
    for groups in supports:
        for group in groups:
            agreed = explained and all(group in other for other in supports)
            states[group] = "changed" if agreed else "undecided"
    for group in suspects:
        states[group] = "suspect"
    return states

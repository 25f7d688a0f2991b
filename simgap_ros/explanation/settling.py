"""Turn a segment's explanation into causes that stand."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from simgap_ros.estimation.belief import Belief
from simgap_ros.estimation.causes import Cause, Kind
from simgap_ros.explanation.departure import Departure
from simgap_ros.explanation.scores import MARGIN, Explanation, Hypothesis
from simgap_ros.gaussian import Gaussian

_SLIGHT = 0.3  # of a standing cause: a new one of its shape is then only a change of it
_SAME_TIME = 5.6  # s, two of the longest segments; likewise
_MOST_CAUSES = 4  # beyond which each costs more than it tells, and alike ones are merged
_OVERSHOOT = 1.2  # of a standing load: a loss up to this size is that load going

Latent = tuple[Cause | None, ...]  # held by the filter on suspicion; the first is the swap


@dataclass(frozen=True, eq=False)
class Settlement:
    """How a departure ended. Each cause comes with what it adds to the flange's load."""

    departure: Departure
    end: float  # s, when the present steady state began
    gone: dict[Cause, Gaussian] = field(default_factory=dict)
    came: dict[Cause, Gaussian] = field(default_factory=dict)
    merged: bool = False  # it was a change of a cause that stood already


def safest(explanation: Explanation) -> Hypothesis:
    """The best one, if it leads and fits. Friction is an offset until its joint has turned."""
    best, library = explanation.best, explanation.belief.space.library
    if not best.gone and explanation.score < MARGIN:
        return Hypothesis()
    if best.came and not explanation.is_plain:
        return Hypothesis(came=(library.everything,))
    if len(best.came) == 1 and (best.has(Kind.OFFSET) or explanation.rival[1] < MARGIN):
        (shape,) = best.came
        return Hypothesis(best.gone, (library.unturned.get(shape, shape),))
    return best


def merge_alike(
    belief: Belief, gone: dict[Cause, Gaussian], came: list[Cause], latent: Latent
) -> tuple[Belief, bool]:
    """Add each new cause to the standing one of which it is only a change.

    `gone` and `came` are brought up to date. Also returns whether anything but a load was merged.
    """
    merged = False
    for cause in list(came):
        elder = _elder(belief, cause, latent)
        if elder is None:
            continue
        came.remove(cause)
        if cause.kind is not Kind.LOAD:
            belief, merged = belief.absorbing(cause, into=elder), True
            continue
        gone[elder], rest = belief.load([elder]), Cause(elder.shape, elder.onset)
        came.append(rest)  # a part has gone, and left something
        belief = belief.absorbing(cause, into=elder)
        belief = replace(belief, causes=tuple(rest if c is elder else c for c in belief.causes))
    return belief, merged


def _elder(belief: Belief, cause: Cause, latent: Latent) -> Cause | None:
    alike = [c for c in belief.causes if c.shape is cause.shape and c not in (cause, latent[0])]
    if not alike:
        return None
    elder, crowded = alike[-1], len({*belief.causes} - {*latent}) > _MOST_CAUSES
    if cause.kind is Kind.LOAD:
        part = -_OVERSHOOT * belief.mass(elder) < belief.mass(cause) < 0.0
        return elder if part or crowded else None
    new, old = (np.linalg.norm(belief.mean[belief.block(each)][:3]) for each in (cause, elder))
    slight = new < _SLIGHT * old or cause.onset - elder.onset < _SAME_TIME
    return elder if slight or crowded else None

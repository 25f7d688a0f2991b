"""Learn a dataset's arms and tools from its own episodes.

An arm is learnt with every load left free, so no object can mislead it. A tool is a load that
several episodes of one arm begin or end with.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.datasets.noise import FIRST_GUESS
from simgap_ros.datasets.unknowns import Unknowns, own_root, prior_of, tool_root
from simgap_ros.estimation.causes import LOAD_ROOT
from simgap_ros.gaussian import root_of
from simgap_ros.trend.loads import without_load
from simgap_ros.twin.twin import Twin

_BETWEEN_ARMS = 0.3  # of the prior's spread, by which arms of one make differ from each other
_ANOTHER_ARM = -10.0  # log prior
_SAME_TOOL = 0.05  # kg
_PLAIN = 3.0  # standard deviations
_FEWEST = 2  # episodes that make an arm or a tool
_SETTLING = 4  # rounds of assigning episodes to arms, and of learning how far they differ


class Evidence(NamedTuple):
    """What one episode says, as Gram matrices."""

    free: Array  # with every load left free
    empty: Array  # with no load where the flange is empty, so that the tool is part of x
    noise: Array


class KnownArm(NamedTuple):
    tools: list[Unknowns]  # the arm with each of them, the commonest first
    scatter: list[float]  # kg by which the episodes' masses of each differ
    noise: Array  # its usual figures; an episode's own may only be larger


@dataclass(frozen=True, eq=False)
class Setups:
    twin: Twin
    any_arm: Unknowns  # of this dataset
    own: Array  # a root of what differs from one episode to the next
    any_tool: Array  # a root, too
    floor: Array  # the least figures of the noise
    arms: Sequence[KnownArm] = ()  # the commonest first

    @classmethod
    def before(cls, twin: Twin) -> Setups:
        """What is known before any episode is read."""
        arm, prior = twin.arm, prior_of(twin)
        roots = own_root(arm, len(prior.mean)), tool_root(arm, len(prior.mean))
        return cls(twin, prior, *roots, np.zeros((arm.joints, len(FIRST_GUESS))))

    @classmethod
    def learnt(cls, twin: Twin, evidence: Sequence[Evidence]) -> Setups:
        found = start = cls.before(twin)
        wide = start.any_arm
        for _ in range(_SETTLING):
            grams = [without_load(each.free, found.own) for each in evidence]
            pooled = wide.given(np.sum(grams, axis=0)).widened(_BETWEEN_ARMS * wide.root)
            found = replace(
                found, any_arm=Unknowns(pooled.mean, root_of(pooled.root @ pooled.root.T))
            )
            # What differs between arms must not pass for what differs between episodes.
            narrow = np.minimum(found.own, start.own)
            groups = found._group([without_load(each.free, narrow) for each in evidence])
            # A step of expectation maximisation, in which the first guess counts as one episode.
            powers = [np.square(start.own).sum(axis=0) / np.square(found.own).sum(axis=0)]
            for group in groups:
                arm = Unknowns(wide.given(np.sum([grams[at] for at in group], 0)).mean, found.own)
                steps = (arm.step(evidence[at].free) for at in group)
                powers += [step.mean**2 + np.diag(step.covariance) for step in steps]
            found = replace(found, own=found.own * np.sqrt(np.mean(powers, axis=0)))
        groups = [group for group in groups if len(group) >= _FEWEST] or groups[:1]
        arms = [found._arm([evidence[at] for at in group], wide) for group in groups]
        return replace(found, arms=arms, floor=np.quantile([e.noise for e in evidence], 0.25, 0))

    def likeliest(self, arms: Sequence[Unknowns], gram: Array) -> int | None:
        """The arm that predicts an episode best, or None for another. A baseline has only one."""
        if self.twin.baseline is not None:
            return 0 if arms else None
        scores = [arm.log_evidence(gram) for arm in arms]
        another = self.any_arm.log_evidence(gram) + _ANOTHER_ARM
        return int(np.argmax(scores)) if max(scores, default=-np.inf) > another else None

    def tool_within(self, mass: float) -> Array:
        """A root of a change of tool by about `mass` kg."""
        return np.asarray(self.any_tool * mass / LOAD_ROOT[0, 0])

    def _group(self, grams: list[Array]) -> list[list[int]]:
        groups: list[list[int]] = []
        arms: list[Unknowns] = []
        for at, gram in enumerate(grams):
            if (best := self.likeliest(arms, gram)) is None:
                groups, arms, best = [*groups, []], [*arms, self.any_arm], len(arms)
            groups[best].append(at)
            arms[best] = arms[best].given(gram)
        return sorted(groups, key=len, reverse=True)

    def _arm(self, evidence: list[Evidence], wide: Unknowns) -> KnownArm:
        free = [without_load(each.free, self.own) for each in evidence]
        empty = [without_load(each.empty, self.own) for each in evidence]
        links = Unknowns(wide.given(np.sum(free, axis=0)).mean, self.any_tool)
        weighed = [links.step(gram).mapped(LOAD_ROOT) for gram in empty]
        masses, spreads = np.array([(each.mean[0], each.spread) for each in weighed]).T
        tools, scatter = [], []
        for members in _clusters(masses, spreads):
            scatter.append(float(masses[members].std()))
            # Forced to be the same, loads that are only alike would bend the links.
            alike = self.tool_within(scatter[-1])
            grams = [
                without_load(empty[at], alike) if member else free[at]
                for at, member in enumerate(members)
            ]
            tools.append(wide.widened(self.any_tool).given(np.sum(grams, axis=0)))
        return KnownArm(tools, scatter, np.median([each.noise for each in evidence], axis=0))


def is_same_mass(difference: Array | float, spread: Array | float) -> Array:
    return np.asarray(np.abs(difference) < _SAME_TOOL + _PLAIN * spread)


def _clusters(masses: Array, spreads: Array) -> Iterator[Array]:
    """The members of the largest, and then of all that have enough."""
    alike, left = is_same_mass(masses[:, None] - masses, spreads), np.ones(len(masses), bool)
    while left.any():
        members = left & alike[np.argmax((alike & left).sum(axis=1) * left)]
        if members.sum() < _FEWEST and not left.all():
            return
        yield members
        left &= ~members

"""The search for the groups that changed, by their evidence on one Gram matrix.

Each group's change has a Gaussian prior that is shaped like a physical one, up to its size. With G
and m the Gram matrix and the moment where that prior is standard normal, k groups score, in nats,

    ½·mᵀ(I + G)⁻¹m − ½·log det(I + G) − k·ENTRY_COST.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from simgap_ros.arrays import Array, Indices
from simgap_ros.gaussian import log_evidence_by_scale
from simgap_ros.model import inertia
from simgap_ros.model.arm import Arm
from simgap_ros.twin.priors import body_root, tool_root

# The sizes that a group may take: kg for a link, N m for a joint's friction.
SIZES = np.geomspace(0.003, 30.0, 9)
_REACH = 0.1  # m, how far from a link's centre added mass may sit
_TOOL_EXTENT = 0.15  # m; generous, since a fitted inertia must not lean on its prior
_MOMENTS = np.array([1, 1, 1, 1, 2, 1, 2, 1, 1, 2])  # a moment sums two squares, a product has one
_FRICTION = (1.0, 0.5, 0.3, 0.1)  # coulomb, viscous, Stribeck and quadratic, for each N m
_ARMATURE = 0.1  # kg m²
ENTRY_COST = 8.0  # nats of evidence that each group must bring, beyond the price of its terms
_BEAM = 3  # supports whose neighbours are all tried; one alone is caught by near-aliases
_NOTHING = 2.0  # nats
_MOST_ROUNDS = 60  # a bound only: the search ends when a round tries nothing new


@dataclass(frozen=True, eq=False)
class GroupPrior:
    """A change of size s is s·root·z in `columns`, with z standard normal."""

    columns: Indices
    root: Array

    def size_of(self, change: Array) -> float:
        """The size at which the group's part of `change` would be typical."""
        standard = np.linalg.lstsq(self.root, change[self.columns], rcond=None)[0]
        return float(np.sqrt(np.mean(standard**2)))


def change_priors(arm: Arm, offsets: bool) -> dict[str, GroupPrior]:
    """By group. A sensor's offset can be a change only if `offsets` were known before it."""
    roots = dict(_link_roots(arm))
    for index in range(arm.joints):
        roots[f"joint{index + 1}"] = np.diag([*_FRICTION, float(offsets)])
    roots["armature"] = _ARMATURE * np.eye(arm.joints)
    return {name: GroupPrior(arm.layout.columns(name), roots[name]) for name in arm.layout.groups}


@lru_cache(maxsize=8)
def _link_roots(arm: Arm) -> Mapping[str, Array]:
    roots = {}
    for index, link in enumerate(arm.links[:-1]):
        centre = inertia.centre_of_mass(link.inertia)
        roots[f"link{index + 1}"] = body_root(centre, 1.0, _REACH, _REACH**2) * _MOMENTS
    roots[arm.layout.last_link] = arm.flange_to_link @ tool_root(1.0, _TOOL_EXTENT)
    return roots


@dataclass(frozen=True)
class Support:
    sizes: Mapping[str, float]  # by group, the prior size that suits it best
    score: float  # nats of evidence against no change, less the entry costs


def prior_root(priors: Mapping[str, GroupPrior], sizes: Mapping[str, float], size: int) -> Array:
    """(coefficients, terms): a step in these groups is this times a standard normal vector."""
    parts = [np.zeros((size, 0))]
    for name, scale in sizes.items():
        parts.append(np.zeros((size, len(priors[name].columns))))
        parts[-1][priors[name].columns] = scale * priors[name].root
    return np.hstack(parts)


def load_and_drives(sizes: Mapping[str, float], last_link: str) -> dict[str, float]:
    """These sizes with a flange load in place of all changes of links."""
    drives = {name: size for name, size in sizes.items() if not name.startswith("link")}
    return {**drives, last_link: max([1.0, *(sizes[name] for name in sizes.keys() - drives)])}


def rank_supports(gram: Array, moment: Array, priors: Mapping[str, GroupPrior]) -> list[Support]:
    """Every support tried, best first. Groups are added, dropped and exchanged until none helps."""
    search = _Search(gram, moment, priors)
    search.extend({})
    for _ in range(_MOST_ROUNDS):
        tried = len(search.extended)
        beam = search.ranked()[:_BEAM]
        for support in (each for each in beam if not _pads(each, beam[0])):
            search.extend(support.sizes)
            for dropped in support.sizes:
                search.extend({g: size for g, size in support.sizes.items() if g != dropped})
        if len(search.extended) == tried:
            break
    return search.ranked()


def _pads(support: Support, best: Support) -> bool:
    """Whether it is the best support plus a group that explains nothing, with no new neighbours."""
    added = set(support.sizes) > set(best.sizes)
    return added and support.score < best.score - ENTRY_COST + _NOTHING


class _Search:
    """Works where each group's prior is standard normal, with all groups padded to one width."""

    def __init__(self, gram: Array, moment: Array, priors: Mapping[str, GroupPrior]) -> None:
        self._names = list(priors)
        width = max(len(prior.columns) for prior in priors.values())
        root = np.zeros((len(moment), len(priors), width))
        for index, prior in enumerate(priors.values()):
            root[prior.columns, index, : len(prior.columns)] = prior.root
        flat = root.reshape(len(moment), -1)
        self._gram, self._moment = flat.T @ gram @ flat, flat.T @ moment
        self._slots = np.arange(flat.shape[1]).reshape(len(priors), width)
        self._own = self._gram[self._slots[:, :, None], self._slots[:, None, :]]
        self._terms = {
            name: slots[: len(priors[name].columns)]
            for name, slots in zip(priors, self._slots, strict=True)
        }
        self._best: dict[frozenset[str], Support] = {}
        self.extended: set[frozenset[tuple[str, float]]] = set()

    def ranked(self) -> list[Support]:
        return sorted(self._best.values(), key=lambda support: -support.score)

    def extend(self, sizes: Mapping[str, float]) -> None:
        """Score a support, and that support with each other group at its best size."""
        if frozenset(sizes.items()) in self.extended:
            return
        self.extended.add(frozenset(sizes.items()))
        score, own, moment = self._given(sizes)
        self._keep(Support(sizes, score))
        values, axes = np.linalg.eigh(own)
        along = np.einsum("gij,gi->gj", axes, moment)
        gains = log_evidence_by_scale(values, along, SIZES) - ENTRY_COST
        for name, best, gain in zip(self._names, gains.argmax(1), gains.max(1), strict=True):
            if name not in sizes:
                self._keep(Support({**sizes, name: float(SIZES[best])}, score + float(gain)))

    def _given(self, sizes: Mapping[str, float]) -> tuple[float, Array, Array]:
        """The support's score, and each group's Gram matrix and moment with it marginalised."""
        if not sizes:
            return 0.0, self._own, self._moment[self._slots]
        inside = np.concatenate([self._terms[name] for name in sizes])
        scale = np.concatenate([np.full(len(self._terms[g]), s) for g, s in sizes.items()])
        cross = scale[:, None] * self._gram[inside]
        values, axes = np.linalg.eigh(cross[:, inside] * scale)
        precision = 1.0 + np.maximum(values, 0.0)
        unmix = (axes / np.sqrt(precision)).T
        cross, explained = unmix @ cross, unmix @ (scale * self._moment[inside])
        score = 0.5 * (explained @ explained - np.log(precision).sum()) - ENTRY_COST * len(sizes)
        by_group = cross.reshape(len(inside), *self._slots.shape).transpose(1, 0, 2)
        own = self._own - by_group.transpose(0, 2, 1) @ by_group
        return float(score), own, (self._moment - explained @ cross)[self._slots]

    def _keep(self, support: Support) -> None:
        known = self._best.get(frozenset(support.sizes))
        if known is None or support.score > known.score:
            self._best[frozenset(support.sizes)] = support

"""Test the known tools, and the bare flange, before anything is fitted."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model import inertia
from simgap_ros.monitoring.bets import SHAPELESS, TORQUE_SCALE, Bets
from simgap_ros.monitoring.evidence import square_root
from simgap_ros.monitoring.pushes import looks_like_push
from simgap_ros.monitoring.window import Score, Window
from simgap_ros.twin.cones import lifted
from simgap_ros.twin.priors import given_tool_covariance, unknown_tool_covariance
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.summary import summarise
from simgap_ros.twin.tool import BARE, COMMISSIONED, Tool
from simgap_ros.twin.twin import Twin

# Log Bayes factors.
_OVER_PRESENT = 12.0  # against the load that the twin holds now
_OVER_OTHER_TOOLS = 6.0
_OVER_ANYTHING_ELSE = 0.0  # against an unknown tool, or a change of another group
_OVER_UNWORN = 15.0
_MASS_AGREEMENT = 3.0  # standard deviations between the tool and what the rows alone weigh
_STEP_ERROR = 0.01  # of the step: the load that was held is not known exactly either
_MASS_RESOLUTION = 0.12  # of the step: the rows alone must weigh it about this well


@dataclass(frozen=True, eq=False)
class Match:
    tool: Tool
    payload: Array  # in the last link's frame: the tool's figures, updated by the rows
    covariance: Array
    tolerance: Array  # the covariance before the rows
    evidence: float
    alike: tuple[str, ...] = ()  # other tools that fit as well
    worn_joint: int | None = None  # it fits only if this joint's friction has changed too


def known_loads(twin: Twin, tools: Sequence[Tool]) -> list[Tool]:
    """The library, the bare flange, and what the flange carried at commissioning."""
    loads = [Tool(BARE, np.zeros(10))]
    usual = twin.flange_load - twin.payload
    if usual.any():
        loads.append(Tool(COMMISSIONED, usual))
    distinct = [
        tool for tool in tools if not usual.any() or not np.allclose(tool.parameters, usual)
    ]
    return [*loads, *distinct]


def expected_match(twin: Twin, tool: Tool) -> Match:
    """The tool taken at its word."""
    to_link, usual = twin.arm.flange_to_link, twin.flange_load - twin.payload
    payload, covariance = tool.parameters - usual, np.zeros((10, 10))
    if np.allclose(payload, 0.0, atol=1e-12):
        payload = np.zeros(10)
    else:
        covariance = given_tool_covariance(tool.parameters) + given_tool_covariance(usual)
        covariance += 0.0 if tool.covariance is None else tool.covariance
    covariance = to_link @ covariance @ to_link.T
    return Match(tool, to_link @ payload, covariance, covariance, 0.0)


class Recogniser:
    """Scores loads on one window of an episode, whose belief holds the payload `held`."""

    def __init__(self, twin: Twin, bets: Bets, window: Window, held: Array) -> None:
        self._twin, self._bets, self._window, self._held = twin, bets, window, held
        self._all = window.whiten(window.regressor)
        self._link = self._all[:, twin.arm.layout.link(-1)]

    def match(self, tools: Sequence[Tool], worn_too: bool = False) -> Match | None:
        """The one load that explains the rows, with those that cannot be told from it."""
        expected = [expected_match(self._twin, tool) for tool in tools]
        found = self._best(expected, None)
        if found is None and worn_too:
            exact = np.zeros((10, 10))
            present = Match(Tool("", self._twin.flange_load), self._held, exact, exact, 0.0)
            others = [e for e in expected if not self._is_present(e)]
            worn = (self._best([present, *others], joint) for joint in range(self._twin.arm.joints))
            found = max(filter(None, worn), key=lambda match: match.evidence, default=None)
        return found

    def _is_present(self, expected: Match) -> bool:
        """Whether the twin holds this very load, within the tool's own tolerance."""
        difference = self._held - expected.payload
        spread = np.sqrt(np.diag(expected.tolerance)) + 1e-9
        return bool(np.all(np.abs(difference[:4]) <= 3.0 * spread[:4]))

    def _best(self, expected: list[Match], worn: int | None) -> Match | None:
        scored = sorted(((self._score(e, worn), e) for e in expected), key=lambda s: -s[0].evidence)
        score, best = scored[0]
        if not score.fits or score.evidence < _OVER_PRESENT:
            return None
        if worn is None and self._is_present(best):
            return None
        if worn is not None and score.evidence < self._score(best, None).evidence + _OVER_UNWORN:
            return None
        spread = self._weighing_spread(best, score.evidence, worn)
        if spread is None:
            return None
        factor = square_root(best.tolerance)
        # A similar part would pass too, so the interval is no narrower than the rows alone allow.
        similar = spread * best.payload.any() * self._twin.arm.flange_to_link[:, 0]
        return replace(
            best,
            payload=best.payload + factor @ score.mean[:10],
            covariance=factor @ score.covariance[:10, :10] @ factor.T + np.outer(similar, similar),
            evidence=score.evidence,
            alike=tuple(
                other.tool.name
                for rival, other in scored[1:]
                if rival.evidence > score.evidence - _OVER_OTHER_TOOLS
            ),
            worn_joint=worn,
        )

    def _score(self, expected: Match, worn: int | None) -> Score:
        columns = self._with_wear(self._link @ square_root(expected.tolerance), worn)
        return self._window.score(columns, self._link @ (expected.payload - self._held))

    def _with_wear(self, columns: Array, worn: int | None) -> Array:
        if worn is None:
            return columns
        layout = self._twin.arm.layout
        friction = [layout.term(name)[worn] for name in ("coulomb", "viscous")]
        return np.column_stack([columns, TORQUE_SCALE * self._all[:, friction]])

    def _weighing_spread(self, best: Match, evidence: float, worn: int | None) -> float | None:
        """How well (kg) the rows alone weigh the load, or None if they do not bear the tool out."""
        arm, bets, window = self._twin.arm, self._bets, self._window
        factor = arm.flange_to_link @ square_root(unknown_tool_covariance())
        free = window.score(self._with_wear(self._link @ factor, worn))
        step = abs(best.payload[0] - self._held[0])
        spread = np.sqrt(factor[0] @ free.covariance[:10, :10] @ factor[0])
        if step > 0.0 and spread > max(_MASS_RESOLUTION * step, bets.mass_tolerance):
            return None
        # The unknown tool pays for its ten free figures, so it alone would let a near miss pass.
        miss = self._held[0] + factor[0] @ free.mean[:10] - best.payload[0]
        if abs(miss) > _MASS_AGREEMENT * np.sqrt(
            spread**2 + best.tolerance[0, 0] + (_STEP_ERROR * step) ** 2
        ):
            return None
        columns = self._all @ bets.directions
        rivals = [free.evidence] + [
            window.score(columns[:, bets.columns(bet)]).evidence
            for bet, name in enumerate(bets.names)
            if worn is None or name == SHAPELESS or name.startswith("link")
        ]
        if evidence < max(rivals) + _OVER_ANYTHING_ELSE:
            return None
        pushed = looks_like_push(arm, window, arm.joints - 1, evidence - _OVER_OTHER_TOOLS)
        return None if pushed else float(spread)


def with_payload(adopted: Calibration, match: Match, method: str, verified: bool) -> Calibration:
    """The adopted twin with another load on its flange."""
    twin, layout = adopted.twin, adopted.twin.arm.layout
    last, change, covariance = layout.link(-1), twin.change.copy(), adopted.covariance.copy()
    link = twin.commissioned[last] + match.payload
    change[last] = (
        match.payload if inertia.is_valid(link) else lifted(link, 1e-7) - link + match.payload
    )
    covariance[last] = covariance[:, last] = 0.0
    covariance[last, last] = match.covariance
    held = {*twin.support, layout.last_link} - (set() if change[last].any() else {layout.last_link})
    support = tuple(group for group in layout.groups if group in held)
    return summarise(
        replace(twin, change=change, support=support),
        covariance,
        method=method,
        selected=(layout.last_link,),
        tool=match.tool.name,
        verified=verified,
    )

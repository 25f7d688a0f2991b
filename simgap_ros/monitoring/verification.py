"""Decide on a candidate twin with rows that it has not seen."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.monitoring.evidence import square_root
from simgap_ros.monitoring.pushes import looks_like_push
from simgap_ros.monitoring.window import Score, Window
from simgap_ros.twin.priors import given_tool_covariance, unknown_tool_covariance
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.twin import Twin

_WINS = 3.0  # log Bayes factor over the adopted twin
_CONTRIVED = 40.0  # several links can mimic one force, so they must beat it clearly
_GAIN = 0.1
_SENSOR_DOUBT = 10.0  # log odds that a sensor has failed rather than that an inner link has changed
_SWAP_ODDS = 10.0  # log odds that a tool was swapped unseen rather than an inner link changed
_DOUBT = 4.0  # on a short fit's covariance, since the fresh rows lie in other poses


@dataclass(frozen=True, eq=False)
class Verdict:
    """gone: the fresh rows agree with the adopted twin. unsure: they cannot tell yet."""

    outcome: Literal["verified", "gone", "unsure", "refuted"]
    candidate: Calibration | None = None
    reason: str = ""


def step_covariance(candidate: Calibration) -> Array:
    """How far the refitted groups may still be from the truth."""
    arm, layout = candidate.twin.arm, candidate.twin.arm.layout
    refitted = np.zeros(layout.size)
    refitted[layout.columns(*candidate.selected)] = 1.0
    covariance = _DOUBT * candidate.covariance * np.outer(refitted, refitted)
    if layout.last_link in candidate.selected:
        grasp = given_tool_covariance(candidate.twin.payload)
        covariance[layout.link(-1), layout.link(-1)] += (
            arm.flange_to_link @ grasp @ arm.flange_to_link.T
        )
    return covariance


def score_candidate(twin: Twin, held: Array, candidate: Calibration, window: Window) -> Score:
    """`held` is the payload, in the last link's frame, that the window's belief predicts with."""
    layout = twin.arm.layout
    step = candidate.twin.change - twin.change
    if layout.last_link in candidate.selected:
        step[layout.link(-1)] = candidate.twin.change[layout.link(-1)] - held
    columns = layout.columns(*candidate.selected)
    factor = np.zeros((layout.size, len(columns)))
    factor[columns] = square_root(step_covariance(candidate)[np.ix_(columns, columns)])
    return window.score_change(step, factor)


def verify(
    twin: Twin, held: Array, candidate: Calibration, window: Window, tool_in_doubt: bool
) -> Verdict:
    arm = twin.arm
    if not candidate.selected or not candidate.explained:
        if window.quiet:
            return Verdict("gone")
        return Verdict("refuted", reason="No few links or joints account for it.")
    score = score_candidate(twin, held, candidate, window)
    if window.quiet and score.evidence < _WINS:
        return Verdict("gone" if score.evidence < -_WINS else "unsure", candidate)
    if not score.fits or score.evidence < _WINS:
        return Verdict("refuted", reason="The best fit did not predict fresh motion.")
    links = [index for index in range(arm.joints) if f"link{index + 1}" in candidate.selected]
    evidence = score.evidence - _CONTRIVED * (len(links) > 1)
    if len(links) == 1:
        evidence = max(evidence, _evidence_of_any_load(twin, window, links[0]))
    inner = links not in ([], [arm.joints - 1])
    if inner and tool_in_doubt and _evidence_of_any_load(twin, window, -1) > evidence - _SWAP_ODDS:
        return Verdict("refuted", reason="A swapped tool fits about as well as an inner link.")
    doubt = _SENSOR_DOUBT * inner
    if links and (joint := _joint_with_wrong_gain(window, evidence - doubt)) is not None:
        return Verdict(
            "refuted", reason=f"A wrong gain of joint {joint + 1}'s sensor fits as well."
        )
    if links and any(looks_like_push(arm, window, link, evidence) for link in range(arm.joints)):
        return Verdict("refuted", reason="It has no inertia: a hand or a cable, not a mass.")
    return Verdict("verified", candidate)


def _evidence_of_any_load(twin: Twin, window: Window, link: int) -> float:
    layout = twin.arm.layout
    free = np.zeros((layout.size, 10))
    free[layout.link(link)] = square_root(unknown_tool_covariance())
    return window.score_change(np.zeros(layout.size), free).evidence


def _joint_with_wrong_gain(window: Window, to_beat: float) -> int | None:
    """In a few seconds of motion, a link can mimic the gain of the joint that carries it."""
    expected = np.array([seen.torque - seen.error for seen in window.sightings])
    columns = window.whiten(_GAIN * expected[:, :, None] * np.eye(expected.shape[1]))
    evidence = [window.score(column[:, None]).evidence for column in columns.T]
    return int(np.argmax(evidence)) if max(evidence) > to_beat else None


def is_same_change(old: Calibration, new: Calibration) -> bool:
    """Whether a second candidate only repeats the first."""
    (low, high), (new_low, new_high) = old.payload.mass_interval, new.payload.mass_interval
    return (
        (old.selected, old.tool) == (new.selected, new.tool) and low <= new_high and new_low <= high
    )

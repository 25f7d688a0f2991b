"""Weigh the flange load on the owner's word that nothing else has changed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from simgap_ros.calibration.by_hand.choice import Usable, usable
from simgap_ros.calibration.by_hand.poses import Pose
from simgap_ros.calibration.by_hand.weighing import weigh_poses
from simgap_ros.calibration.errors import LoadChangedError
from simgap_ros.calibration.sapc import ambiguity, uncertainty
from simgap_ros.calibration.sapc.adequacy import shortcomings
from simgap_ros.calibration.sapc.analysis import Analysis, analyse
from simgap_ros.calibration.sapc.calibrate import calibration_of
from simgap_ros.calibration.sapc.refit import Fit
from simgap_ros.calibration.sapc.side_effects import pull_in
from simgap_ros.errors import FitError
from simgap_ros.gaussian import gram_of
from simgap_ros.model.arm import Arm
from simgap_ros.settings import Settings
from simgap_ros.signals.rows import Rows, no_rows
from simgap_ros.twin.doubts import OWNERS_WORD, as_tool
from simgap_ros.twin.hose import UNSEEN_LIFT
from simgap_ros.twin.priors import model_covariance
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.tool import is_trifle, same_load
from simgap_ros.twin.twin import ENOUGH_MOTION, Nuisance, Twin

_CONTRADICTED = "The data contradict that only the load has changed."
_NO_BASELINE = "There is no baseline, so the interval includes the model's own error."
_COMMISSION = (
    "For a narrow interval, run simgap commission on a log with a bare flange or a known tool, "
    "say which with --mounted, and pass the result as --baseline."
)
# kg, the least size of the load's prior. A model's errors compete for the mass unless it is vast.
_WITH_BASELINE, _WITHOUT_BASELINE = 1.0, 10.0
# Sensor offsets hide a constant torque, so a load shows by how much its torque varies.
_ENOUGH_LEVER = 0.5  # N m RMS for each kg: a real arm's misfit is then worth about 0.1 kg
_ENOUGH_TILT = 1.5  # N m RMS for each kg m, which tilting the flange by ±15° gives


def weigh(
    twin: Twin,
    rows: Rows,
    settings: Settings | None = None,
    nuisance: Nuisance | None = None,
    before: Rows | None = None,
) -> Calibration:
    """The twin with the flange load that the rows show. The arguments are those of `calibrate`.

    The last link is fitted whatever its evidence, so there is always a figure. Motion in a hand is
    left out, and without enough other motion the still poses are weighed.
    """
    settings = settings or Settings()
    data = usable(
        twin.arm, rows, None if nuisance is None else ()
    )  # a monitor counts its own poses
    return weigh_usable(twin, data, settings, nuisance, before)


def weigh_usable(
    twin: Twin,
    data: Usable,
    settings: Settings,
    nuisance: Nuisance | None = None,
    before: Rows | None = None,
) -> Calibration:
    if data.poses:
        found = weigh_poses(twin, data.poses, settings)
    else:
        found = _weigh_motion(twin, data.rows, settings, nuisance, before)
    notes = [*found.notes, *data.notes, *[_NO_BASELINE] * (twin.baseline is None)]
    notes += [OWNERS_WORD] * bool(found.payload.apparent_mass)
    if twin.baseline is None and not found.flagged:
        found = replace(found, next_step=_COMMISSION)
    return replace(found, notes=tuple(notes))


def weigh_by_hand(twin: Twin, poses: Sequence[Pose], settings: Settings) -> Calibration:
    """For a monitor, verified: the odd poses alone and the even ones must agree on the load."""
    whole, odd, even = (
        weigh_usable(twin, Usable(no_rows(twin.arm.joints), part), settings)
        for part in (poses, poses[::2], poses[1::2])
    )
    if not same_load(as_tool(odd), as_tool(even), settings.smallest_mass):
        raise FitError(
            "The poses do not agree on one load.", "Let go fully in each, and weigh again."
        )
    return replace(whole, verified=True)


def _weigh_motion(
    twin: Twin, rows: Rows, settings: Settings, nuisance: Nuisance | None, before: Rows | None
) -> Calibration:
    """SAPC runs on the same equations: friction that it finds is allowed for, and links flag."""
    arm = twin.arm
    if twin.baseline is None and nuisance is None:
        new_run = Nuisance.of_new_run(twin)
        nuisance = replace(new_run, covariance=new_run.covariance + model_covariance(arm))
    found = analyse(twin, rows, settings, nuisance, before)
    if found.screened.load_steps and found.screened.span[1] < found.screened.load_steps[-1].at:
        cause, _ = found.screened.load_steps_in_words()
        remedy = "Record for longer with it on, or cut it off with --end."
        raise LoadChangedError(f"{cause} The last load is too brief to weigh.", remedy)
    fitter, sparse, last = found.fitter, found.choice.fit, arm.layout.link(-1)
    size = _WITHOUT_BASELINE if twin.baseline is None else _WITH_BASELINE
    fit = fitter.load_alone(sparse.support, size)
    solution = fitter.grams.solution(fit.step + fit.minor)
    doubt, faults = uncertainty.possible_hose(found, fit), _other_links(found)
    if faults:
        gap = arm.link_to_flange @ (sparse.step - fit.step)[last]
        doubt += np.outer(gap, gap)
    elif twin.baseline is not None:
        faults = shortcomings(fitter, fit, found.equations, solution, found.noise)
    lift = UNSEEN_LIFT if faults else uncertainty.lift(found, fit)
    circumstances = ambiguity.Circumstances(
        found.screened,
        [f"{_CONTRADICTED} {fault}" for fault in faults],
        np.zeros(10),  # the owner has said that it is no change of the wrist, whatever its shape
        pull_in(solution) * (found.hose == "pulls"),
        lift,
        (solution[: arm.layout.size] - fit.step - fit.minor)[arm.layout.term("offset")],
    )
    fit = _without_trifle(twin, fit, settings)
    calibration = calibration_of(found, fit, (), doubt, lift, settings)
    calibration = ambiguity.report(replace(calibration, method="weigh"), circumstances, settings)
    notes, advice = (*calibration.notes, *_other_drives(sparse)), missing_motion(arm, rows)
    next_step = advice if advice and not calibration.flagged else calibration.next_step
    return replace(calibration, notes=notes, next_step=next_step)


def contradictions_in(notes: Iterable[str]) -> list[str]:
    """Those of a weighing's notes which say that more than the load has changed."""
    return [note for note in notes if note.startswith((_CONTRADICTED, ambiguity.PULLED))]


def _other_links(found: Analysis) -> tuple[str, ...]:
    last = found.fitter.twin.arm.layout.last_link
    links = [name for name in found.choice.fit.groups if name.startswith("link") and name != last]
    if not links:
        return ()
    return (f"They show a change in {ambiguity.groups_in_words(links)}.",)


def _other_drives(sparse: Fit) -> list[str]:
    drives = [name for name in sparse.groups if not name.startswith("link")]
    return [
        f"{_CONTRADICTED} They show a change in {ambiguity.groups_in_words(drives)}, which the "
        "weighing allows for; simgap calibrate measures it."
    ] * bool(drives)


def _without_trifle(twin: Twin, fit: Fit, settings: Settings) -> Fit:
    """A payload too small to matter is none, so that a twin can be as commissioned again."""
    payload = twin.with_change(twin.change + fit.step).payload
    if not is_trifle(payload, settings):
        return fit
    step, last = np.zeros_like(fit.step), twin.arm.layout.link(-1)
    step[last] = -twin.change[last]
    gap = fit.step - step
    return replace(fit, step=step, covariance=fit.covariance + np.outer(gap, gap))


def missing_motion(arm: Arm, rows: Rows) -> str:
    """What the arm should still do for a good weighing, as a sentence; empty if nothing.

    The levers are diag(G⁻¹)^(−½), for the Gram matrix G of how the torques of mass and first
    moments vary.
    """
    if rows.motion_time < ENOUGH_MOTION:
        return f"Move the arm freely for {np.ceil(ENOUGH_MOTION - rows.motion_time):.0f} s more."
    columns = rows.regressor[..., arm.layout.link(-1)] @ arm.flange_to_link[:, :4]
    gram = gram_of(columns - columns.mean(axis=0)) / len(rows) + 1e-9 * np.eye(4)
    lever, *tilts = np.diag(np.linalg.inv(gram)) ** -0.5
    wanted = []
    if lever < _ENOUGH_LEVER:
        wanted.append("reach further out and back in")
    if min(tilts) < _ENOUGH_TILT:
        wanted.append("tilt the flange further, forwards and sideways")
    return f"{', and '.join(wanted).capitalize()}." if wanted else ""

"""SAPC: put a change on the few groups that explain it, and say how far that can be trusted.

After Park, Lee, Park and Kim, "Fidelity Is Not Identification: Validating Robot Digital Twins Under
Edits" (2026). The noise model, the selection's score and the floor differ from theirs.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.calibration.by_hand.choice import Usable
from simgap_ros.calibration.sapc import ambiguity, uncertainty
from simgap_ros.calibration.sapc.adequacy import shortcomings
from simgap_ros.calibration.sapc.analysis import Analysis, analyse
from simgap_ros.calibration.sapc.choice import TIE_BAND
from simgap_ros.calibration.sapc.equations import Equations
from simgap_ros.calibration.sapc.grams import FOLDS
from simgap_ros.calibration.sapc.refit import Fit
from simgap_ros.calibration.sapc.side_effects import pull_in
from simgap_ros.settings import Settings
from simgap_ros.signals.rows import Rows
from simgap_ros.twin.hose import UNSEEN_LIFT, Lift
from simgap_ros.twin.result import Calibration, Tie
from simgap_ros.twin.summary import summarise
from simgap_ros.twin.twin import Nuisance, Twin


def calibrate(
    twin: Twin,
    rows: Rows,
    settings: Settings | None = None,
    nuisance: Nuisance | None = None,
    before: Rows | None = None,
) -> Calibration:
    """The twin with the sparse change that the rows show.

    `nuisance` is what is believed of the twin's own error. It widens every support and interval,
    and never enters the change. None stands for a new run, whose sensor offsets are unknown.
    Rows from just `before` the change let the step in torque at its onset count too.
    """
    settings = settings or Settings()
    found = analyse(twin, rows, settings, nuisance, before)
    fitter, layout = found.fitter, twin.arm.layout
    fit, free = fitter.whole(found.choice.fit)
    tied = [fitter.whole(each)[0] for each in found.choice.ties]
    solution = fitter.grams.solution(fit.step + fit.minor)
    faults = shortcomings(fitter, fit, found.equations, solution, found.noise)
    doubt = uncertainty.possible_hose(found, fit)
    if not (twin.change + fit.step)[layout.link(-1)].any():
        doubt += uncertainty.unseen_payload(fitter, fit).doubt
    if twin.baseline is None and faults:
        doubt = uncertainty.model_error(fitter, fit).doubt
    elif twin.baseline is None:
        misreading = uncertainty.gain_error(fitter, fit)
        if misreading.lead > -TIE_BAND:
            doubt += misreading.doubt * (settings.sensor_accuracy > 0.0)
        else:  # the model's own weight is read right, as in a simulator, which proves the sensors
            settings = replace(settings, sensor_accuracy=0.0)
    lift = UNSEEN_LIFT if faults else uncertainty.lift(found, fit)
    circumstances = ambiguity.Circumstances(
        found.screened,
        faults,
        twin.with_change(twin.change + free.step).flange_load,
        pull_in(solution) * (found.hose == "pulls"),
        lift,
        (solution[: layout.size] - fit.step)[layout.term("offset")],
    )
    calibration = calibration_of(found, fit, tied, doubt, lift, settings)
    return ambiguity.report(calibration, circumstances, settings)


def calibrate_usable(twin: Twin, data: Usable, settings: Settings) -> Calibration:
    """The same for logs, whose motion in a hand is left out."""
    found = calibrate(twin, data.motion(), settings)
    return replace(found, notes=(*found.notes, *data.notes))


def calibration_of(
    found: Analysis, fit: Fit, tied: Sequence[Fit], doubt: Array, lift: Lift, settings: Settings
) -> Calibration:
    """The fit's figures, still without a report."""
    fitter, twin = found.fitter, found.fitter.twin
    rivals = [twin.with_change(twin.change + each.step) for each in tied]
    without, _ = fitter.grams.held_out(fitter.root({}))
    after, _ = fitter.grams.held_out(fitter.root(fit.support.sizes))
    return summarise(
        twin.with_change(twin.change + fit.step),
        uncertainty.step_covariance(fitter, fit, tied),
        settings,
        doubt,
        lift,
        selected=fit.groups,
        ties=tuple(Tie(each.support, each.change, float(each.payload[0])) for each in rivals),
        held_out_before=_held_out_rms(found.equations, without),
        held_out_after=_held_out_rms(found.equations, after),
    )


def _held_out_rms(equations: Equations, solutions: Array) -> Array:
    blocks = np.array_split(np.arange(len(equations)), FOLDS)
    errors = [
        equations.residual(solution)[block]
        for block, solution in zip(blocks, solutions, strict=True)
    ]
    return np.sqrt(np.mean(np.vstack(errors) ** 2, axis=0))

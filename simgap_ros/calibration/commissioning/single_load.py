"""For commissioning: rows of one load and no contact, or a refusal that says where to cut."""

from __future__ import annotations

import numpy as np

from simgap_ros.calibration.sapc.ambiguity import contacts_note, load_steps_in_words
from simgap_ros.calibration.sapc.change_prior import change_priors
from simgap_ros.calibration.sapc.equations import equations_of, nuisance_root
from simgap_ros.calibration.sapc.screening import SHORTEST, screen
from simgap_ros.errors import SignalError
from simgap_ros.settings import Settings
from simgap_ros.signals.rows import Rows
from simgap_ros.twin.twin import Nuisance, Twin


def steady_rows(twin: Twin, rows: Rows, settings: Settings) -> tuple[Rows, tuple[str, ...]]:
    """The rows without contacts, and a note on any. Raises `SignalError` if the load changes."""
    equations = equations_of(rows, twin.coefficients)
    if equations.duration < SHORTEST:
        return rows, ()
    priors, nuisances = change_priors(twin.arm, offsets=False), Nuisance.of_new_run(twin)
    screened = screen(twin, equations, priors, nuisance_root(nuisances), settings)
    if screened.load_steps:
        raise SignalError(*load_steps_in_words(screened))
    if not screened.contacts:
        return rows, ()
    touched = ~np.isin(equations.time, screened.equations.time)
    near = np.interp(rows.time, equations.time, touched.astype(float)) > 0.0
    return rows[~near], (contacts_note(screened),)

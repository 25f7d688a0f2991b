"""Each kind of cause wins the score on its own torque."""

import numpy as np
import pytest
from loop_rig import ARM, MOTION, baseline_memory, holding, linear_belief, pushed, readings_of

from simgap_ros.estimation.kalman import filtered
from simgap_ros.model import inertia
from simgap_ros.settings import Settings
from simgap_ros.tracking.priors import Circumstances
from simgap_ros.tracking.scores import MARGIN
from simgap_ros.tracking.tracker import Tracker
from simgap_ros.tracking.verification import explain_rows


def changed(columns, step):
    coefficients = ARM.nominal.copy()
    coefficients[columns] += step
    return {"coefficients": coefficients}


CAMERA = inertia.parameters(0.6, (0.05, 0.04, 0.0), 5e-4 * np.eye(3))
CASES = {
    "nothing": ({}, []),
    "load": ({"coefficients": holding(0.5)}, [("load", "link7")]),
    "weight-like push": ({"extra": pushed([0.0, 0.0, -5.0])}, [("press", "")]),
    "sideways push": ({"extra": pushed([5.0, 2.0, 0.0])}, [("pull", "")]),
    "friction": (changed(ARM.layout.term("coulomb")[2], 0.5), [("friction", "joint3")]),
    "offset": (changed(ARM.layout.term("offset")[3], 1.0), [("offset", "joint4")]),
    "link": (changed(ARM.layout.link(3), CAMERA), [("link", "link4")]),
}


@pytest.mark.parametrize("case", CASES)
def test_the_true_cause_wins(monkeypatch, case):
    change, expected = CASES[case]
    belief = linear_belief(monkeypatch)
    belief = filtered(belief, readings_of(belief, MOTION, 3.0))
    tracker = Tracker(belief, Settings(), baseline_memory().adopted)
    rows = readings_of(belief, MOTION, 8.0, **change)[70:]
    found = explain_rows(tracker.scorer, belief, rows, Circumstances())
    named = [(cause.model.name, cause.group) for cause in found.best.came]
    if case == "weight-like push":  # a vertical force is a pull too
        assert found.best.is_external and found.lead_over(lambda h: not h.is_external) > MARGIN
    else:
        assert named == expected and found.lead > MARGIN
    assert found.fits
    if case == "load":
        assert found.load(found.best).mean[0] == pytest.approx(0.5, abs=0.01)

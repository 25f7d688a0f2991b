from functools import cache

import numpy as np
import pytest
from stream_faults import ARM, FAULTS, MASS, clean, take_in

from simgap_ros.calibration.sapc.calibrate import calibrate
from simgap_ros.signals.builder import build_rows
from simgap_ros.signals.diagnosis import diagnose
from simgap_ros.twin.describe import calibration_json
from simgap_ros.twin.twin import Twin


def answer(raw):
    samples, intake = take_in(raw)
    diagnosis = diagnose(ARM, samples)
    rows = build_rows(ARM, samples, diagnosis.conditioning)
    found = calibration_json(calibrate(Twin.unchanged(ARM, None), rows))
    return found, (*intake.warnings, *intake.notes, *diagnosis.notes, *diagnosis.warnings)


@cache
def clean_answer():
    return answer(clean())


def test_a_clean_stream_gives_the_tool_and_no_warning():
    found, warnings = clean_answer()
    assert found["payload"]["mass"] == pytest.approx(MASS, rel=0.01)
    assert warnings == ()


@pytest.mark.slow
@pytest.mark.parametrize("name", FAULTS)
def test_a_faulty_stream_gives_the_clean_answer_and_says_so(name):
    fault, words = FAULTS[name]
    (found, warnings), (expected, _) = answer(fault(clean())), clean_answer()
    assert found["support"] == expected["support"]
    low, high = found["payload"]["apparent_mass_interval"]
    allowed = min(high - low, 0.02 * MASS)
    assert found["payload"]["mass"] == pytest.approx(expected["payload"]["mass"], abs=allowed)
    assert any(words in warning for warning in warnings) if words else len(warnings) <= 1


@pytest.mark.parametrize("name", FAULTS)
def test_batching_changes_no_sample_and_no_count(name):
    raw = FAULTS[name][0](clean())
    cuts = np.cumsum(np.random.default_rng(1).choice([0, 1, 2, 3, 10, 40, 200], len(raw)))
    cuts = [0, *cuts[cuts < len(raw)], len(raw)]
    whole, at_once = take_in(raw)
    pieces, piecewise = take_in(*(raw[a:b] for a, b in zip(cuts, cuts[1:], strict=False)))
    for field in ("time", "position", "torque", "jump"):
        np.testing.assert_array_equal(getattr(pieces, field), getattr(whole, field))
    assert (np.diff(whole.time) > 0.0).all()
    assert (piecewise.samples, piecewise.dropped) == (len(raw), at_once.dropped)
    assert (piecewise.warnings, piecewise.notes) == (at_once.warnings, at_once.notes)
    assert piecewise.rate == pytest.approx(at_once.rate)

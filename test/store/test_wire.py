import zlib
from dataclasses import replace

import numpy as np
import pytest

from simgap_ros.errors import StateError
from simgap_ros.model.load import load_arm
from simgap_ros.monitoring.exchange import Answer, Request
from simgap_ros.settings import Settings
from simgap_ros.signals.builder import build_rows
from simgap_ros.simulation.motion import fourier_motion
from simgap_ros.simulation.synthetic import synthetic_samples
from simgap_ros.store.wire import decode_answer, decode_request, encode_answer, encode_request
from simgap_ros.twin.twin import Nuisance


@pytest.fixture(scope="module")
def asked(fr3, made_up_calibration):
    rows = build_rows(fr3, synthetic_samples(fr3, fourier_motion(fr3, 1), 1.0))
    twin = made_up_calibration.twin
    return Request(5, twin, rows, Nuisance.of_new_run(twin), Settings(smallest_mass=0.04), rows[:4])


def test_a_request_arrives_bit_for_bit_with_its_model(asked, assert_same):
    assert_same(decode_request(encode_request(asked)), asked)


def test_an_answer_arrives_on_the_askers_own_model(fr3, made_up_calibration, assert_same):
    for answer in (Answer(5, made_up_calibration), Answer(6, None, "No solution.")):
        assert_same(decode_answer(encode_answer(answer), fr3), answer)
    assert (
        decode_answer(encode_answer(Answer(5, made_up_calibration)), fr3).calibration.twin.arm
        is fr3
    )


def test_an_answer_for_another_arm_is_refused(made_up_calibration):
    with pytest.raises(StateError, match="another model"):
        decode_answer(encode_answer(Answer(5, made_up_calibration)), load_arm("panda"))


def test_a_fit_that_is_not_finite_arrives_as_a_failure(fr3, made_up_calibration):
    broken = replace(made_up_calibration, covariance=made_up_calibration.covariance * np.nan)
    answer = decode_answer(encode_answer(Answer(5, broken)), fr3)
    assert (answer.number, answer.calibration) == (5, None)
    assert "not finite" in answer.failure


def test_other_bytes_are_reported_as_unreadable(asked):
    whole = encode_request(asked)
    others = (zlib.compress(b""), zlib.compress(b"PK\3\4"), encode_answer(Answer(1, None)))
    for data in (b"", b"hello", whole[:-9], *others):
        with pytest.raises(StateError, match="cannot be read"):
            decode_request(data)

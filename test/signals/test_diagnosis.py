import re
from dataclasses import replace

import numpy as np
import pytest
from stream_faults import ARM, RATE, as_raw, clean, delayed, low_passed, run, take_in

from simgap_ros.errors import SignalError
from simgap_ros.model.load import arm_from_text, load_arm
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.diagnosis import diagnose
from simgap_ros.simulation.motion import Rest, fourier_motion
from simgap_ros.simulation.synthetic import synthetic_samples

IIWA = load_arm("iiwa14")


def scaled(samples, gain):
    return replace(samples, torque=gain * samples.torque)


def six_axis_arm():
    """Of the build of a 5 kg collaborative arm, with continuous joints and no figures of drives."""
    links = [(3.7, 0.09, "0 0 1"), (8.4, 0.07, "0 1 0"), (2.3, 0.42, "0 1 0")]
    links += [(1.2, 0.39, "0 1 0"), (1.2, 0.1, "0 0 1"), (0.2, 0.09, "0 1 0")]
    parts = [
        f"""<link name="l{k}"><inertial><origin xyz="0 0.02 {0.2 if k in (2, 3) else 0.02}"/>
        <mass value="{mass}"/><inertia ixx="{mass / 90}" iyy="{mass / 90}" izz="{mass / 300}"
        ixy="0" ixz="0" iyz="0"/></inertial></link><joint name="j{k}" type="continuous">
        <parent link="l{k - 1}"/><child link="l{k}"/><origin xyz="0 0 {height}"/>
        <axis xyz="{axis}"/></joint>"""
        for k, (mass, height, axis) in enumerate(links, 1)
    ]
    return arm_from_text(f'<robot name="six"><link name="l0"/>{"".join(parts)}</robot>')


@pytest.mark.parametrize("seed", range(4))
def test_a_wrong_model_and_a_heavy_tool_invent_nothing(seed):
    rng, arm = np.random.default_rng(seed), (ARM, IIWA)[seed % 2]
    links = [replace(link, inertia=link.inertia * rng.uniform(0.7, 1.4)) for link in arm.links]
    true = replace(arm, links=tuple(links))
    found = diagnose(arm, run(true, fourier_motion(arm, seed), mass=3.0 + 3.0 * seed, duration=6.0))
    assert (found.conditioning, found.warnings) == (Conditioning(), ())
    assert found.sign_decided and found.timing_decided


@pytest.mark.parametrize(
    ("fault", "delay", "lag"),
    [
        (lambda raw: delayed(raw, 0.004), 0.004, 0.0),
        (lambda raw: delayed(raw, 0.06), 0.06, 0.0),
        (lambda raw: low_passed(raw, 0.1), 0.0, 0.1),
        (lambda raw: delayed(low_passed(raw, 0.06), 0.03), 0.03, 0.06),
        (lambda raw: replace(raw[:-10], effort=raw.effort[10:]), -0.02, 0.0),
    ],
)
def test_a_delay_is_told_from_a_lag(fault, delay, lag):
    diagnosis = diagnose(ARM, scaled(take_in(fault(clean()))[0], -1.0))
    found = diagnosis.conditioning
    assert (len(diagnosis.notes), diagnosis.warnings) == (2, ())
    assert found.torque_sign == -1
    assert found.lateness == pytest.approx(delay + lag, abs=0.002)
    assert found.torque_lag == pytest.approx(lag, abs=0.01)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_second_at_rest_decides_the_sign_but_no_timing(sign):
    found = diagnose(ARM, scaled(run(motion=Rest(ARM.home), mass=3.0, duration=1.0), sign))
    assert found.conditioning == Conditioning(torque_sign=sign)
    assert found.sign_decided and not found.timing_decided


def test_an_upright_arm_decides_nothing_and_keeps_what_was_expected():
    upright = run(IIWA, Rest(np.full(7, 0.01)), duration=1.0)
    upright = replace(upright, torque=upright.torque - 1.0)
    found = diagnose(IIWA, upright)
    assert (found.conditioning, found.sign_decided) == (Conditioning(), False)
    assert "undecided" in found.warnings[0]
    expected = Conditioning(torque_sign=-1, torque_lag=0.1)
    assert diagnose(IIWA, upright, expected).conditioning == expected


def test_what_was_expected_gives_way_to_the_data():
    found = diagnose(ARM, run(), Conditioning(-1, 0.0, 0.1, np.pi / 180.0))
    assert found.conditioning == Conditioning()
    assert "differs from what was expected" in found.notes[0]


def test_a_contact_and_a_change_of_tool_pass_for_no_delay_or_tilt():
    light, heavy = run(), run(mass=2.5)
    torque = np.where(light.time[:, None] < 4.0, light.torque, heavy.torque)
    torque[1000:1300, 1:4] += 8.0 * np.hanning(300)[:, None]
    found = diagnose(ARM, replace(light, torque=torque))
    assert found.conditioning == Conditioning()
    assert not any("tilted" in warning for warning in found.warnings)


@pytest.mark.parametrize(
    ("samples", "words"),
    [
        (lambda: scaled(run(), 0.0), "all zero"),
        (lambda: scaled(run(), np.array([1, 1, 1, 0, 1, 1, 1])), "joint 4 never changes"),
        (lambda: run(load_arm("fr3", gravity=(0, 0, 0))), "lacks gravity"),
        (lambda: run(load_arm("fr3", gravity=(0, 0, 0)), Rest(ARM.home)), "lacks gravity"),
        (lambda: scaled(run(), 1 / np.array([11, 11, 9, 9, 4, 4, 4])), "motor current"),
        (lambda: scaled(run(), 100.0), "another unit"),
        (lambda: run()[:20], "long enough"),
        (lambda: replace(run()[np.zeros(4000, int)], time=run().time), "frozen"),
    ],
)
def test_efforts_that_are_no_measured_torque_are_refused(samples, words):
    with pytest.raises(SignalError, match=words):
        diagnose(ARM, samples())


def test_a_simulated_rest_without_noise_is_accepted():
    found = diagnose(ARM, run(motion=Rest(ARM.home), duration=1.0, noise=0.0))
    assert found.sign_decided
    assert "simulated" in found.notes[0]


@pytest.mark.parametrize("gravity", [(0, 0, 9.81), (9.81, 0, 0), (0, 1.7, -9.66)])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_tilted_base_gets_the_setting_that_cures_it(gravity, sign):
    mounted = load_arm("fr3", gravity=gravity)
    samples = scaled(run(mounted), sign)
    found = diagnose(ARM, samples)
    hint = re.search(r"--gravity (\S+) (\S+) (\S+),", " ".join(found.warnings))
    np.testing.assert_allclose([float(figure) for figure in hint.groups()], gravity, atol=0.05)
    assert found.conditioning == Conditioning(torque_sign=sign)
    assert not any("tilted" in warning for warning in diagnose(mounted, samples).warnings)


@pytest.mark.parametrize("true", ["link", "motor"])
@pytest.mark.parametrize("stated", ["link", "motor"])
def test_the_wrong_torque_side_is_named(true, stated):
    warnings = diagnose(load_arm("fr3", stated), run(load_arm("fr3", true))).warnings
    assert [f"--torque {true}" in warning for warning in warnings] == [True] * (true != stated)


def test_torques_from_motor_currents_are_usable_despite_their_friction():
    arm = six_axis_arm()
    geared = replace(arm, torque="motor")
    true, layout = geared.nominal * 0.8, geared.layout
    true[layout.term("coulomb")] = true[layout.term("viscous")] = [8, 8, 7, 2, 2, 2]
    true[layout.armature] = [2, 2, 2, 0.2, 0.2, 0.2]
    samples = synthetic_samples(geared, fourier_motion(geared, 2), 10.0, true, 125, noise=10.0)
    samples, _ = take_in(as_raw(samples, arm), arm=arm)
    assert diagnose(geared, samples).warnings == ()
    found = diagnose(arm, samples)
    assert found.conditioning == Conditioning()
    assert "--torque motor" in found.warnings[0]


def test_a_joint_that_turns_the_other_way_is_named():
    found = diagnose(ARM, scaled(run(), np.array([1, 1, 1, -1, 1, 1, 1])))
    assert any("joint 4 fits no arm" in warning for warning in found.warnings)


@pytest.mark.parametrize(("stretch", "words"), [(0.5, "timed faster"), (2.0, "timed slower")])
def test_a_wrong_rate_is_noticed(stretch, words):
    found = diagnose(ARM, replace(run(), time=stretch * run().time))
    assert any(words in warning for warning in found.warnings)


@pytest.mark.parametrize(
    "order",
    [(0, 2, 1, 3, 4, 5, 6), (0, 1, 2, 3, 6, 5, 4), (6, 5, 4, 3, 2, 1, 0), (3, 6, 0, 5, 1, 2, 4)],
)
@pytest.mark.parametrize(("arm", "sign"), [(ARM, 1), (IIWA, -1)])
def test_the_joints_order_is_named_before_the_torques_are_blamed(arm, sign, order):
    true = run(arm)
    mixed = replace(true, position=true.position[:, order], torque=sign * true.torque[:, order])
    cure = ", ".join(str(column + 1) for column in np.argsort(order))
    with pytest.raises(SignalError, match=f"wrong order.*taken as {cure}"):
        diagnose(arm, mixed)


@pytest.mark.parametrize(("link", "factor"), [(3, 17.0), (4, 4.5), (4, 1000.0)])
def test_a_link_that_is_far_too_heavy_is_named_and_the_torques_are_not_blamed(link, factor):
    links = list(ARM.links)
    links[link] = replace(links[link], inertia=factor * links[link].inertia)
    try:
        said = " ".join(diagnose(replace(ARM, links=tuple(links)), run()).warnings)
    except SignalError as refusal:
        said = str(refusal)
    assert f"'{links[link].name}'" in said and "current" not in said


@pytest.mark.parametrize(("joints", "common"), [([1], 0), ([2], 0), ([1, 3], 0), ([3], 15)])
def test_single_joints_delays_are_named_and_not_taken_for_the_arms(joints, common):
    true, own = run(), 25
    torque = true.torque[own : len(true) - common].copy()
    torque[:, joints] = true.torque[: len(torque), joints]
    found = diagnose(ARM, replace(true[own + common :], torque=torque))
    assert found.conditioning.lateness == pytest.approx(common / RATE, abs=0.002)
    named = [re.search(r"joint (\d) comes about (\d+) ms later", each) for each in found.warnings]
    assert [int(each[1]) - 1 for each in named] == joints
    assert [int(each[2]) for each in named] == pytest.approx([50] * len(joints), abs=5)


@pytest.mark.parametrize("joint", [1, 3, 5])
def test_a_joint_that_is_counted_the_other_way_is_not_taken_for_a_wrong_order(joint):
    true, signs = run(IIWA), 1.0 - 2.0 * np.eye(7)[joint]
    with pytest.raises(SignalError, match=f"Joint {joint + 1} seems to be counted the other way"):
        diagnose(IIWA, replace(true, position=signs * true.position, torque=signs * true.torque))


def test_at_rest_the_joints_limits_point_to_their_order():
    true, order = run(motion=Rest(ARM.home), duration=1.0), [0, 1, 2, 5, 4, 3, 6]
    mixed = replace(true, position=true.position[:, order], torque=true.torque[:, order])
    assert re.search("limits of joints 4, 6.*wrong order", diagnose(ARM, mixed).warnings[0])


@pytest.mark.parametrize("factor", [100.0, -1000.0])
def test_another_unit_is_refused_although_the_load_changes(factor):
    bare, loaded = run(mass=0.0), run(mass=2.0)
    torque = np.where(bare.time[:, None] < 4.0, bare.torque, loaded.torque)
    with pytest.raises(SignalError, match="another unit"):
        diagnose(ARM, replace(bare, torque=factor * torque))


def test_a_model_too_heavy_for_its_own_limits_is_blamed():
    links = tuple(replace(link, inertia=8.7 * link.inertia) for link in ARM.links)
    with pytest.raises(SignalError, match=r"model's masses seem 8\.\d times too large"):
        diagnose(replace(ARM, links=links), run(mass=0.0))

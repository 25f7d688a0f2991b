"""A short audit on the closed-loop arm; `benchmarks.audit` is the long one."""

import pytest

from rigs.audit import Verdict, audit, monitored
from rigs.lab import NO_MODELS, Lab
from rigs.stories import ARMS, CONTACTS, Story, build_up, story, tap, wrestle
from simgap_ros.settings import Settings

pytestmark = [pytest.mark.slow, pytest.mark.skipif(bool(NO_MODELS), reason=NO_MODELS)]


def played(act, seed=0):
    lab = Lab(ARMS[seed % 2], seed=seed + 1)
    lab.wave()
    commissioning = lab.record()
    lab.roam(8, tilt=0.4)
    act(lab)
    lab.roam(4)
    return Story(seed, lab.description, lab.mounted, commissioning, lab.record())


def test_what_is_said_of_random_stories_is_true():
    verdict = Verdict()
    for seed in range(4):
        verdict.add(audit(story(seed)))
    assert min(verdict.judged[kind] for kind in ("contact rows", "parts", "adoptions")) > 0
    for kind in "contact rows", "free rows", "load rows":
        assert verdict.share(kind) <= 0.02, verdict.faults
    assert verdict.share("vague rows") <= 0.1
    assert not any(verdict.wrong[k] for k in ("parts", "false alarms", "adoptions")), verdict.faults


@pytest.mark.parametrize(("seed", "expect"), [(0, ""), (1, "contact"), (2, "contact"), (3, "")])
def test_a_load_that_builds_up_is_followed_and_adopted_rightly(seed, expect):
    def build_up_and_go_on(lab):
        build_up(lab)
        lab.roam(15.0, tilt=0.4)

    verdict = audit(played(build_up_and_go_on, seed), expect)
    assert verdict.judged["adoptions"] > 0 and verdict.share("load rows") <= 0.02
    assert verdict.wrong["adoptions"] == verdict.wrong["false alarms"] == 0, verdict.faults


@pytest.mark.parametrize(("seed", "friction"), [(0, 0.0), (1, 0.05), (2, 0.3), (3, 0.3)])
def test_a_long_slide_on_the_bench_leaves_no_friction_and_no_mass_behind(seed, friction):
    def slide(lab):
        lab.slide(9.0 + 4.0 * seed, 16.0, friction)
        lab.roam(12.0)

    verdict = audit(played(slide, seed), "")
    assert verdict.judged["contact rows"] > 150 and verdict.share("contact rows") <= 0.02
    assert verdict.judged["adoptions"] == verdict.wrong["load rows"] == 0, verdict.faults


@pytest.mark.parametrize("seed", range(2))
def test_a_pull_that_swells_on_the_moving_arm_is_no_part(seed):
    def pull(lab):
        lab.push((1.0, 0.5, -15.0), 8.0, ramp=3.0, moving=True)

    verdict = audit(played(pull, seed), "contact")
    assert verdict.judged["contact rows"] > 80 and verdict.share("contact rows") <= 0.02
    assert verdict.wrong["false alarms"] == verdict.wrong["stray carries"] == 0, verdict.faults


@pytest.mark.parametrize(("seed", "loads"), [(9138, 1), (9303, 2), (9329, 0)])
def test_a_force_that_swells_or_fades_is_not_adopted_as_friction_or_links(seed, loads):
    verdict = audit(story(seed, CONTACTS), "")
    assert (verdict.judged["adoptions"], verdict.wrong["adoptions"]) == (loads, 0), verdict.faults


def test_a_force_that_has_faded_does_not_date_the_next_part():
    def wrestle_and_carry(lab):
        wrestle(lab)
        lab.roam(4.0)
        lab.pick(1.0)
        lab.roam(3.2)
        lab.put()

    verdict = audit(played(wrestle_and_carry))
    assert verdict.judged["parts"] == 1 and verdict.wrong["parts"] == 0, verdict.faults


def test_taps_do_not_pass_for_a_delay_of_the_torques():
    def taps(lab):
        for _ in range(3):
            tap(lab)
            lab.roam(3.2)

    run = monitored(played(taps), Settings())
    assert run.memory.adopted.twin.baseline.conditioning == run.before.twin.baseline.conditioning


@pytest.mark.parametrize("expect", ["parts,contact", "contact", ""])
def test_a_press_on_the_bench_and_a_smooth_push_are_forces_and_no_loads(expect):
    def press_and_push(lab):
        lab.press(20, 6)
        lab.roam(4)
        lab.push((0, 0, -15), 5, ramp=2.0)

    verdict = audit(played(press_and_push), expect)
    assert verdict.judged["contact rows"] > 100 and verdict.judged["adoptions"] == 0
    assert verdict.share("contact rows") <= 0.02 and verdict.share("load rows") <= 0.02


def test_a_part_that_waits_past_the_longest_hold_and_is_pressed_down_tells_both():
    def wait_and_press(lab):
        lab.pick(0.7)
        lab.roam(3.2)
        lab.go(12)
        lab.roam(1.6)
        lab.put(newtons=20)

    run = monitored(played(wait_and_press), Settings(expect="parts,contact", longest_hold=8.0))
    (carry,) = run.of_kind("carry")
    assert carry.part.mass == pytest.approx(0.7, abs=0.04)
    assert max(event.peak_force for event in run.of_kind("contact")) > 15.0

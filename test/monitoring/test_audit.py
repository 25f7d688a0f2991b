"""A short audit on the closed-loop arm; `benchmarks.audit` is the long one."""

import pytest

from rigs.audit import Verdict, audit, monitored
from rigs.lab import NO_MODELS, Lab
from rigs.stories import CONTACTS, Story, story
from simgap_ros.settings import Settings

pytestmark = [pytest.mark.slow, pytest.mark.skipif(bool(NO_MODELS), reason=NO_MODELS)]


def played(act, robot="fr3"):
    lab = Lab(robot, seed=1)
    lab.wave()
    commissioning = lab.record()
    lab.roam(8, tilt=0.4)
    act(lab)
    lab.roam(4)
    return Story(1, lab.description, lab.mounted, commissioning, lab.record())


def test_what_is_said_of_random_stories_is_true():
    verdict = Verdict()
    for seed in range(4):
        verdict.add(audit(story(seed)))
    assert min(verdict.judged[kind] for kind in ("contact rows", "parts", "adoptions")) > 0
    for kind in "contact rows", "free rows", "load rows":
        assert verdict.share(kind) <= 0.02, verdict.faults
    assert verdict.share("vague rows") <= 0.1
    assert not any(verdict.wrong[k] for k in ("parts", "false alarms", "adoptions")), verdict.faults


@pytest.mark.parametrize(("seed", "expect"), [(2013, ""), (2016, "contact"), (2019, "contact")])
def test_amid_touches_a_tool_or_a_build_up_is_adopted_rightly_and_no_friction_is(seed, expect):
    verdict = audit(story(seed, CONTACTS), expect)
    assert verdict.judged["adoptions"] > 0
    assert verdict.wrong["adoptions"] == verdict.wrong["false alarms"] == 0, verdict.faults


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

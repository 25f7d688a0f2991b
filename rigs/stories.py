"""Random spells of work at the lab's bench. Each act ends with empty fingers, touching nothing."""

from __future__ import annotations

import hashlib
import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rigs.lab import UP, Lab, LabRun, smooth
from simgap_ros.arrays import Array

Act = Callable[[Lab], None]
ARMS = ("fr3", "iiwa14")
_ACTS_IN_A_STORY = 5


def _part(lab: Lab) -> float:
    return lab.rng.uniform(0.15, 1.5)


def _direction(lab: Lab) -> Array:
    """Any, except downwards, which has acts of its own."""
    x, y, z = lab.rng.standard_normal(3)
    return np.array([x, y, abs(z)]) / np.sqrt(x * x + y * y + z * z)


def _coin(lab: Lab) -> bool:
    return bool(lab.rng.integers(2))


def _with_a_part(lab: Lab, mass: float, meanwhile: Callable[[], None], before: float = 1.6) -> None:
    lab.pick(mass)
    lab.roam(before)
    meanwhile()
    lab.roam(1.6)
    lab.put()


def carry(lab: Lab) -> None:
    lab.pick(_part(lab))
    lab.roam(lab.rng.uniform(1.5, 8))
    lab.put(newtons=_coin(lab) * lab.rng.uniform(5, 25))


def carry_a_heavy_part(lab: Lab) -> None:
    _with_a_part(lab, lab.rng.uniform(1.8, 2.5), lambda: lab.roam(1.6, tilt=0.4))


def cycle_fast(lab: Lab) -> None:
    for _ in range(3):
        lab.pick(_part(lab), pace=0.6)
        lab.roam(2.0, pace=1.0)
        lab.put(pace=0.6)
        lab.roam(1.0, pace=1.0)


def regrasp(lab: Lab) -> None:
    mass = _part(lab)
    for _ in range(2):
        lab.pick(mass)
        lab.roam(lab.rng.uniform(1.6, 4))
        lab.put()


def stack(lab: Lab) -> None:
    """A second part is picked up under the first, and both are put down together."""
    _with_a_part(lab, lab.rng.uniform(0.2, 0.9), lambda: lab.pick(lab.rng.uniform(0.2, 0.9)), 3.2)


def drop(lab: Lab) -> None:
    lab.pick(_part(lab))
    lab.roam(lab.rng.uniform(1.5, 5))
    lab.drop()


def wait_with_a_part(lab: Lab) -> None:
    _with_a_part(lab, _part(lab), lambda: lab.go(lab.rng.uniform(4, 9)))


def wait_long_with_a_part(lab: Lab) -> None:
    """For longer than the default `longest_hold`."""
    _with_a_part(lab, _part(lab), lambda: lab.go(lab.rng.uniform(22, 30)))


def pour(lab: Lab) -> None:
    full, change = lab.rng.uniform(0.5, 1.0), lab.rng.choice([-1, 1]) * lab.rng.uniform(0.2, 0.4)
    _with_a_part(lab, full, lambda: lab.pour(full + change, lab.rng.uniform(4, 9), _coin(lab)))


def insert_a_part(lab: Lab) -> None:
    newtons, seconds = lab.rng.uniform([8, 2], [25, 4])
    _with_a_part(lab, _part(lab), lambda: lab.press(newtons, seconds, radius=0.01), 3.2)


def wipe_with_a_part(lab: Lab) -> None:
    newtons, seconds = lab.rng.uniform([6, 4], [20, 7])
    _with_a_part(lab, lab.rng.uniform(0.15, 0.6), lambda: lab.slide(newtons, seconds), 3.2)


def hand_over(lab: Lab) -> None:
    """A person puts a part into the resting fingers, and later takes it, tugging both times."""
    for mass in _part(lab), 0.0:
        lab.go(0.8)
        lab.tap(lab.rng.uniform(3, 8) * _direction(lab), 0.6)
        lab.part = mass
        lab.go(0.8)
        lab.roam(lab.rng.uniform(3, 6))


def unstack(lab: Lab) -> None:
    """Two parts are lifted together, and put down one by one."""
    first, second = lab.rng.uniform(0.2, 0.9, 2)
    _with_a_part(lab, first + second, lambda: lab.put(keep=second), 3.2)


def carry_tilted(lab: Lab) -> None:
    _with_a_part(lab, _part(lab), lambda: lab.roam(lab.rng.uniform(3, 8), tilt=0.9))


def carry_slowly(lab: Lab) -> None:
    lab.pick(_part(lab), pace=1.8)
    lab.roam(lab.rng.uniform(4, 9), pace=4.0)
    lab.put(pace=1.8)


def push_a_part(lab: Lab) -> None:
    _with_a_part(lab, _part(lab), lambda: push(lab), 3.2)


def fill_a_cup(lab: Lab) -> None:
    empty, gain, seconds = lab.rng.uniform([0.15, 0.2, 3], [0.4, 0.8, 9])
    _with_a_part(lab, empty, lambda: lab.pour(empty + gain, seconds, moving=False), 3.2)


def press(lab: Lab) -> None:
    """At once or slowly. Without friction the force is vertical, just like a loss of mass."""
    newtons, seconds = lab.rng.uniform([4, 3], [30, 14])
    lab.press(newtons, seconds, 0.7 * seconds if _coin(lab) else 0.5, friction=lab.bench_friction)


def press_on_a_slope(lab: Lab) -> None:
    newtons, seconds = lab.rng.uniform([5, 3], [25, 10])
    lab.press(newtons, seconds, radius=0.03 * _coin(lab), normal=UP + 0.7 * _direction(lab))


def press_on_a_wall(lab: Lab) -> None:
    newtons, seconds, bearing = lab.rng.uniform([5, 3, -1.5], [25, 10, 1.5])
    lab.press(newtons, seconds, normal=(-np.cos(bearing), np.sin(bearing), 0))


def slide(lab: Lab) -> None:
    lab.slide(*lab.rng.uniform([4, 5], [25, 16]), friction=lab.bench_friction)


def push(lab: Lab) -> None:
    lab.push(lab.rng.uniform(4, 25) * _direction(lab), lab.rng.uniform(2, 10), moving=_coin(lab))


def push_upwards(lab: Lab) -> None:
    lab.push(lab.rng.uniform(4, 20) * UP, lab.rng.uniform(6, 16), moving=True)


def pull_down_at_rest(lab: Lab) -> None:
    lab.go(1.0)
    lab.push(-lab.rng.uniform(4, 20) * UP, lab.rng.uniform(2, 12))
    lab.go(1.0)


def pull_down_in_motion(lab: Lab) -> None:
    """Only its lack of inertia tells it from a part."""
    newtons, seconds = lab.rng.uniform([5, 4], [20, 12])
    lab.push(-newtons * (UP + 0.3 * _direction(lab)), seconds, 0.4 * seconds, moving=True)


def lean_slowly(lab: Lab) -> None:
    newtons, seconds = lab.rng.uniform([5, 5], [20, 14])
    lab.push(newtons * _direction(lab), seconds, 0.8 * seconds, moving=_coin(lab))


def wrestle(lab: Lab) -> None:
    """A hand keeps changing its force."""
    seconds, sizes, rates = (
        lab.rng.uniform(5, 14),
        *lab.rng.uniform([[3], [0.5]], [[12], [3]], (2, 3)),
    )

    def vary(share: float) -> None:
        lab.hand = np.r_[np.sin(np.pi * share) * sizes * np.sin(rates * share * seconds), 0, 0, 0]

    lab.roam(seconds, meanwhile=vary) if _coin(lab) else lab.go(seconds, meanwhile=vary)


def drive_a_screw(lab: Lab) -> None:
    """The moment rises at the end."""
    newtons, moment, seconds = lab.rng.uniform([8, 0.5, 3], [25, 3, 7])

    def turn(share: float) -> None:
        held = smooth(8 * share) * smooth(12 * (1 - share))
        lab.hand = held * np.array([0, 0, newtons, 0, 0, moment * (0.2 + 0.8 * share**4)])

    lab.go(seconds, meanwhile=turn)


def open_a_drawer(lab: Lab) -> None:
    """Its friction opposes a level move out, and one back."""
    newtons, start = lab.rng.uniform(5, 18), lab.goal[:3].copy()
    for sign, end in (1, start - [0.12, 0, 0]), (-1, start):

        def drag(share: float, sign: int = sign) -> None:
            lab.hand = sign * newtons * smooth(8 * share) * smooth(8 * (1 - share)) * np.eye(6)[0]

        lab.go(2.5, end, meanwhile=drag)
        lab.go(1.0)


def bump(lab: Lab) -> None:
    for _ in range(2):
        lab.push(lab.rng.uniform(10, 30) * _direction(lab), 1.0, ramp=0.1, moving=True)
        lab.roam(1.6)


def creep_along(lab: Lab) -> None:
    lab.roam(lab.rng.uniform(10, 20), tilt=0.4, pace=10.0)


def tap(lab: Lab) -> None:
    for _ in range(3):
        lab.go(lab.rng.uniform(0.8, 2))
        lab.tap(lab.rng.uniform(8, 25) * _direction(lab), lab.rng.uniform(0.12, 0.3))


def wait(lab: Lab) -> None:
    lab.go(lab.rng.uniform(20, 40))


def change_the_tool(lab: Lab) -> None:
    lab.go(1.0)
    lab.tool += lab.rng.uniform(0.4, 1.0) * (1.0 if _coin(lab) else -0.4)
    lab.go(1.0)
    lab.roam(32, tilt=0.4)


def change_the_tool_and_work(lab: Lab) -> None:
    """The work goes on at once."""
    lab.go(1.0)
    lab.tool += lab.rng.uniform(0.2, 1.0)
    lab.go(1.0)
    for _ in range(3):
        lab.roam(8, tilt=0.4)
        lab.press(lab.rng.uniform(6, 20), 2.0, friction=lab.bench_friction)
    lab.roam(8, tilt=0.4)


def build_up(lab: Lab) -> None:
    """The tool slowly gains mass, as from glue or swarf."""
    clean, gain = lab.tool, lab.rng.uniform(0.15, 0.4)

    def cake(share: float) -> None:
        lab.tool = clean + share * gain

    lab.roam(30, tilt=0.4, meanwhile=cake)
    lab.roam(16, tilt=0.4)


PARTS: tuple[Act, ...] = (
    *(carry, carry, carry_a_heavy_part, cycle_fast, regrasp, stack, drop, wait_with_a_part),
    *(wait_long_with_a_part, pour, insert_a_part, wipe_with_a_part),
    *(hand_over, unstack, carry_tilted, carry_slowly, push_a_part, fill_a_cup),
)
CONTACTS: tuple[Act, ...] = (
    *(press, press_on_a_slope, press_on_a_wall, slide, push, push_upwards, pull_down_at_rest),
    *(tap, wait, pull_down_in_motion, lean_slowly, wrestle, drive_a_screw, open_a_drawer, bump),
    creep_along,
)
LASTING: tuple[Act, ...] = (change_the_tool, change_the_tool, change_the_tool_and_work, build_up)
ACTS = {act.__name__: act for act in (*PARTS, *CONTACTS, *LASTING)}


@dataclass(frozen=True, eq=False)
class Story:
    seed: int
    description: Path  # the maker's model of the arm
    mounted: Array  # the gripper's inertial parameters
    commissioning: LabRun
    work: LabRun

    def __str__(self) -> str:
        acts = ", ".join(f"{name} at {start:.0f} s" for name, start, _ in self.work.acts)
        return f"seed {self.seed}, {self.description.stem}: {acts}"


def story(seed: int, acts: Sequence[Act] = (*PARTS, *CONTACTS), cache: Path | None = None) -> Story:
    """Five acts drawn from `acts`; every third seed has a lasting change as well.

    `cache` is a folder for simulated runs. They are made anew when a file of the rig changes.
    """
    if cache is None:
        return _play(seed, acts)
    here = Path(__file__)
    sources = b"".join(path.read_bytes() for path in [here, *sorted(here.parent.glob("lab*.py"))])
    key = hashlib.sha256(sources + " ".join(act.__name__ for act in acts).encode()).hexdigest()
    path = cache / f"{seed}-{key[:12]}.pickle"
    if path.exists():
        return pickle.loads(path.read_bytes())
    played = _play(seed, acts)
    cache.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".partial")
    draft.write_bytes(pickle.dumps(played))
    draft.replace(path)
    return played


def _play(seed: int, acts: Sequence[Act]) -> Story:
    dice = np.random.default_rng([seed, len(acts)])
    chosen = [acts[index] for index in dice.integers(len(acts), size=_ACTS_IN_A_STORY)]
    if seed % 3 == 0:
        chosen.insert(dice.integers(len(chosen)), LASTING[dice.integers(len(LASTING))])
    lab = Lab(ARMS[seed % 2], seed, firmness=dice.uniform(0.6, 2.0))
    lab.wave()
    commissioning = lab.record()
    lab.jitter = 0.0006 if dice.random() < 0.3 else 0.0
    lab.roam(8, tilt=0.4)
    for act in chosen:
        lab.bench_friction = dice.choice([0.0, 0.05, 0.3])
        with lab.act(act.__name__):
            act(lab)
            lab.roam(3.2)
    return Story(seed, lab.description, lab.mounted, commissioning, lab.record())

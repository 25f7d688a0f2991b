"""How often an arm without any fault has one named."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from scipy.stats import beta

from benchmarks.validation.common import (
    Tally,
    findings,
    gentle_motion,
    print_table,
    true_coefficients,
)
from simgap_ros.arrays import Array
from simgap_ros.model.arm import Arm
from simgap_ros.model.load import load_arm
from simgap_ros.signals.samples import Samples
from simgap_ros.simulation import study
from simgap_ros.simulation.motion import Motion, fourier_motion, point_to_point
from simgap_ros.simulation.plant import Plant

_CONFIDENCE = 0.95
_WRIST = 3  # joints


def run(seeds: range) -> None:
    tallies: dict[str, Tally] = defaultdict(Tally)
    total = Tally()
    for side in ("motor", "link"):
        fr3, iiwa = load_arm("fr3", side), load_arm("iiwa14", side)
        # No two runs share a motion or its noise, as the confidence bound needs.
        for seed in seeds:
            for case, arm, samples in _runs(fr3, iiwa, 2 * seed + (side == "link")):
                found = findings(arm, samples)
                tallies[case].add(found, "", None)
                total.add(found, "", None)
    print_table(
        ["Arm and motion", "Runs", "Anything named", "Names"],
        ([case, t.runs, t.runs - t.silent, t.other_names] for case, t in tallies.items()),
    )
    bound = beta.ppf(_CONFIDENCE, total.runs - total.silent + 1, total.silent)
    print(f"{total.runs - total.silent} of {total.runs}: at most {100 * bound:.1f} % (95 %)\n")


def _runs(fr3: Arm, iiwa: Arm, seed: int) -> Iterator[tuple[str, Arm, Samples]]:
    rng, changed = np.random.default_rng(seed), seed // 2
    cases = (
        ("the study's motion", fr3, true_coefficients(fr3, changed), gentle_motion),
        ("point to point", fr3, true_coefficients(fr3, changed), point_to_point),
        ("iiwa 14", iiwa, true_coefficients(iiwa, changed), fourier_motion),
        ("a wrist's friction scaled", fr3, _warm_wrist(fr3, rng), gentle_motion),
        ("a wrist's viscous friction raised", fr3, _viscous_wrist(fr3, rng), gentle_motion),
        ("every coefficient off", fr3, _all_off(fr3, rng), gentle_motion),
    )
    for index, (case, arm, true, design) in enumerate(cases):
        own = len(cases) * seed + index
        motion: Motion = design(arm, own)
        yield case, arm, Plant(arm, true, own).run(motion, study.DURATION)


def _warm_wrist(arm: Arm, rng: np.random.Generator) -> Array:
    """It resembles a gain error. A link-side sensor sees only what is added."""
    true, joint = arm.nominal.copy(), arm.joints - 1 - rng.integers(_WRIST)
    share = rng.uniform(0.02, 0.15)
    for term in ("coulomb", "viscous"):
        true[arm.layout.term(term)[joint]] += share * arm.drives(term)[joint]
    return true


def _viscous_wrist(arm: Arm, rng: np.random.Generator) -> Array:
    """It resembles a delay: a little of it in the smooth torque, and more in friction's steps."""
    true, joint = arm.nominal.copy(), arm.joints - 1 - rng.integers(_WRIST)
    true[arm.layout.term("viscous")[joint]] += np.exp(rng.uniform(np.log(0.01), np.log(0.5)))
    return true


def _all_off(arm: Arm, rng: np.random.Generator) -> Array:
    """By 0.1 to 10 %, so that no sparse change describes the arm."""
    spread, true = 10.0 ** rng.uniform(-3.0, -1.0), arm.nominal.copy()
    links = arm.layout.links
    true[links] *= np.repeat(1.0 + spread * rng.standard_normal(arm.joints), 10)
    true[links.stop :] *= 1.0 + spread * rng.standard_normal(len(true) - links.stop)
    return true

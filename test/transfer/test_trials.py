import itertools
import json

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

from rigs import pairs
from simgap_ros.cli.main import simgap
from simgap_ros.errors import InputError
from simgap_ros.model.load import load_arm
from simgap_ros.simulation.study import study_coefficients
from simgap_ros.transfer.certificates import (
    exact_certificate,
    failure_bound,
    sequential_certificate,
)
from simgap_ros.transfer.outcomes import MAX_LINES, read_outcomes
from simgap_ros.transfer.paired import (
    best_twin_runs,
    controlled_mean,
    equivalent_trials,
    paired_estimate,
)


def test_the_estimate_is_exactly_unbiased_on_a_skewed_population():
    twin, real = np.array([0.0, 1.0, 5.0]), np.array([1.0, 1.5, 20.0])
    every_sample = np.array(list(itertools.product(range(3), repeat=8)))
    paired, more = every_sample[:, :6], every_sample[:, 6:]
    means, _ = controlled_mean(real[paired], twin[paired], twin[more].mean(axis=1), 0.5, 0.25)
    assert means.mean() == pytest.approx(real.mean(), abs=1e-9)


@pytest.mark.slow
def test_on_a_simulated_arm_the_interval_covers_and_the_saving_is_the_formulas():
    arm = load_arm("fr3", torque="motor")
    real, twin = (pairs.outcomes(arm, c, 40, 0) for c in (study_coefficients(arm), arm.nominal))
    score = pairs.score(real, twin, repeats=200, seed=1)
    assert score.coverage >= 0.91  # 95 %, less what 200 repeats can miss it by
    assert score.equivalent - 30 == pytest.approx(score.formula - 30, rel=0.1)


def test_without_unpaired_runs_it_is_the_plain_mean_with_at_least_students_interval():
    real, twin = np.random.default_rng(0).normal(size=(2, 12))
    found = paired_estimate(real, twin, [])
    assert found.mean == pytest.approx(real.mean())
    assert found.trials_saved == pytest.approx(0.0)
    assert found.interval[1] >= stats.t.interval(0.95, 11, real.mean(), stats.sem(real))[1]


@pytest.mark.parametrize(("correlation", "cost"), [(0.9, 0.01), (0.5, 0.05), (0.3, 0.1)])
def test_the_advised_split_is_the_best_of_all_splits(correlation, cost):
    ratios = np.geomspace(1.0, 1000.0, 4000)
    real = 1000.0 / (1.0 + cost * ratios)
    worth = equivalent_trials(correlation, real, real * ratios)
    best = best_twin_runs(correlation, cost)
    assert best == (pytest.approx(ratios[worth.argmax()], rel=0.01) if worth.max() > 1000 else None)


@pytest.mark.parametrize("trials", [1, 10, 59, 200])
def test_the_exact_bound_never_under_covers(trials):
    bounds = np.array([failure_bound(failures, trials) for failures in range(trials + 1)])
    rates = np.minimum(bounds[:-1] + 1e-9, 1.0)  # coverage is least just above each bound
    missed = stats.binom.pmf(np.arange(trials + 1)[:, None], trials, rates) * (
        bounds[:, None] < rates
    )
    assert missed.sum(axis=0) == pytest.approx(0.05, abs=1e-5)
    assert missed.sum(axis=0).max() <= 0.05


def test_59_clean_trials_certify_5_per_cent_and_58_do_not():
    assert exact_certificate([False] * 59, 0.05).verdict == "pass"
    assert exact_certificate([False] * 20, 0.05).more_trials == 39
    assert exact_certificate([True] * 5 + [False] * 15, 0.05).verdict == "fail"


def verdict_chances(rate, limit, cap):
    """Sum over every sequence of trials; those with the same counts share a state."""
    undecided, chances = {0: ([], 1.0)}, {"pass": 0.0, "fail": 0.0}
    for _ in range(cap):
        following = {}
        for (history, chance), failed in itertools.product(undecided.values(), (False, True)):
            longer, chance = [*history, failed], chance * (rate if failed else 1.0 - rate)
            found = sequential_certificate(longer, limit)
            if found.verdict in chances:
                chances[found.verdict] += chance
            else:
                following[found.failures] = (
                    longer,
                    chance + following.get(found.failures, (0, 0))[1],
                )
        undecided = following
    return chances


@pytest.mark.parametrize("limit", [0.05, 0.2])
def test_the_sequential_errors_stay_below_five_per_cent_wherever_the_trials_stop(limit):
    assert 0.03 < verdict_chances(limit, limit, 400)["pass"] <= 0.05
    assert verdict_chances(1.5 * limit, limit, 400)["pass"] <= 0.05
    good = verdict_chances(limit / 4, limit, 400)
    assert good["fail"] <= 0.05
    assert good["pass"] > 0.9


@pytest.mark.parametrize(
    "text",
    [
        "task,real,twin\na,1.5,2\nb,,3.25\n",
        "\ufeffMy trials\r\n\r\nTwin (mm);REAL (mm)\r\n2;1,5\r\n;\r\n3,25;\r\n",
        'real\ttwin\n"1.5"\t2\nn/a\t3.25\n',
    ],
)
def test_tables_are_read_as_people_save_them(tmp_path, text):
    (tmp_path / "trials.csv").write_text(text)
    found = read_outcomes(tmp_path / "trials.csv")
    assert (list(found.real), list(found.twin), list(found.twin_only)) == ([1.5], [2.0], [3.25])


@pytest.mark.parametrize(
    "text",
    [
        "",
        "a,b\n1,2",
        "real,twin\n1,5,2,0",
        "real,twin\nx,2",
        "failed\nmaybe",
        "real twin\n2",
        "n,real,twin\nTotal,4,5",
        pytest.param("failed\n" + "0\n" * MAX_LINES, id="long"),
        "real (mm),twin (m)\n4,5",
    ],
)
def test_an_unclear_table_is_refused(tmp_path, text):
    (tmp_path / "trials.csv").write_text(text)
    with pytest.raises(InputError):
        read_outcomes(tmp_path / "trials.csv")


def run(tmp_path, text, *arguments):
    (tmp_path / "trials.csv").write_text(text)
    return CliRunner().invoke(
        simgap, ["trials", str(tmp_path / "trials.csv"), "--json", *arguments]
    )


def test_the_command_removes_the_twins_bias(tmp_path):
    rng = np.random.default_rng(3)
    twin = rng.normal(5.0, 1.0, 600)
    real = [*map(str, twin[:30] + rng.normal(2.0, 0.2, 30)), *[""] * 570]
    rows = "".join(f"{a},{b}\n" for a, b in zip(real, twin, strict=True))
    result = json.loads(run(tmp_path, "real,twin\n" + rows).stdout)
    assert 6.7 < result["interval"][0] < 7.0 < result["interval"][1] < 7.3
    assert result["trials_saved"] > 200


def test_grouped_thousands_are_read_for_the_whole_column_and_named(tmp_path):
    rows = "".join(f'"{x + x % 7:,}","{x:,}"\n' for x in range(900, 1100, 10))
    result = json.loads(run(tmp_path, "real,twin\n" + rows).stdout)
    assert result["mean"] == pytest.approx(998, abs=1) and result["warnings"]


def test_a_table_too_large_to_resample_whole_keeps_the_normal_interval():
    twin, noise = np.random.default_rng(0).exponential(size=(2, 60_000))
    found = paired_estimate((twin + noise)[:20_000], twin[:20_000], twin[20_000:])
    assert (found.interval[1] - found.mean) / found.standard_error == pytest.approx(1.96, abs=0.12)


def test_the_commands_exit_status_is_its_verdict(tmp_path):
    clean = "passed\n" + "yes\n" * 60
    assert run(tmp_path, clean, "--failure-rate", "0.05").exit_code == 0
    assert run(tmp_path, clean, "--failure-rate", "0.05", "--sequential").exit_code == 1
    assert run(tmp_path, clean, "--failure-rate", "5").exit_code == 2

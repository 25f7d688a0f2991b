"""simgap trials: what few real trials, and many twin runs, prove."""

from __future__ import annotations

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from simgap_ros.cli.output import json_option, print_json, warn
from simgap_ros.errors import InputError
from simgap_ros.transfer.certificates import (
    exact_certificate,
    failure_bound,
    sequential_certificate,
)
from simgap_ros.transfer.outcomes import Outcomes, read_outcomes
from simgap_ros.transfer.paired import best_twin_runs, paired_estimate

_Part = tuple[dict[str, Any], list[str]]  # of the result: its JSON, and its sentences


@click.command()
@click.argument("table", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--confidence", default=0.95, show_default=True, help="Of every claim.")
@click.option(
    "--cost-ratio",
    type=click.FloatRange(0.0, min_open=True),
    help="The cost of a twin run over that of a real trial, for advice on the split.",
)
@click.option("--failure-rate", type=float, help="Certify that trials fail less often than this.")
@click.option(
    "--sequential",
    is_flag=True,
    help="Use the test that may be read after every trial, not the one for a fixed number.",
)
@click.option(
    "--good-rate",
    type=float,
    help="The failure rate that --sequential should pass. Default: a quarter of --failure-rate.",
)
@json_option
def command(
    table: Path,
    confidence: float,
    cost_ratio: float | None,
    failure_rate: float | None,
    sequential: bool,
    good_rate: float | None,
    as_json: bool,
) -> None:
    """Estimate a real mean with the twin's help, or certify a failure rate.

    TABLE has a row for each task: columns real and twin, with real empty where only the twin ran
    it, or a column failed of 1 and 0.
    """
    outcomes = read_outcomes(table)
    warn(outcomes.warnings)
    if failure_rate is None and (sequential or good_rate is not None):
        raise InputError("A sequential test needs a rate to test.", "Give --failure-rate.")
    if failure_rate is not None and not outcomes.failed:
        raise InputError(f"{table} has no pass-or-fail trials.", "Add a column failed, of 1 and 0.")
    parts = []
    if len(outcomes.real) or not outcomes.failed:
        parts.append(_estimate(outcomes, confidence, cost_ratio))
    if outcomes.failed and not sequential:
        parts.append(_bound(outcomes.failed, confidence))
    if failure_rate is not None:
        parts.append(_certificate(outcomes.failed, failure_rate, confidence, sequential, good_rate))
    result = {key: value for part, _ in parts for key, value in part.items()}
    if as_json:
        print_json(result | {"confidence": confidence, "warnings": list(outcomes.warnings)})
    else:
        click.echo("\n".join(click.wrap_text(line) for _, lines in parts for line in lines))
    if result.get("verdict", "pass") != "pass":
        sys.exit(1)


def _estimate(outcomes: Outcomes, confidence: float, cost_ratio: float | None) -> _Part:
    found = paired_estimate(outcomes.real, outcomes.twin, outcomes.twin_only, confidence)
    result, (low, high) = asdict(found), found.interval
    lines = [
        f"The real mean is {found.mean:.4g} ({100 * confidence:g} %: {low:.4g} to {high:.4g}). "
        f"The twin alone says {found.twin_only_mean:.4g}.",
        f"At a correlation of {found.correlation:.2f} over {found.pairs} pairs, "
        f"{found.twin_runs} twin runs saved about {found.trials_saved:.0f} real trials.",
    ]
    if cost_ratio is not None:
        result["best_twin_runs"] = best = best_twin_runs(found.correlation, cost_ratio)
        lines.append(
            "At this cost the twin does not pay: spend all on real trials."
            if best is None
            else f"At this cost, run the twin {best:.0f} times for each real trial."
        )
    return result, lines


def _bound(failed: tuple[bool, ...], confidence: float) -> _Part:
    trials, failures = len(failed), sum(failed)
    bound = failure_bound(failures, trials, confidence)
    line = (
        f"{failures} of {trials} trials failed: with {100 * confidence:g} % confidence the failure "
        f"rate is at most {100 * bound:.3g} %, if the number of trials was fixed ahead."
    )
    return {"trials": trials, "failures": failures, "failure_bound": bound}, [line]


def _certificate(
    failed: tuple[bool, ...], limit: float, confidence: float, sequential: bool, good: float | None
) -> _Part:
    found = (
        sequential_certificate(failed, limit, confidence, good)
        if sequential
        else exact_certificate(failed, limit, confidence)
    )
    line = f"A failure rate below {100 * limit:g} %: {found.verdict}, after {found.trials} trials."
    if found.verdict == "inconclusive":
        line += f" It needs {found.more_trials} more without a failure."
        if not sequential:
            line += " Adding trials until it passes voids this test; --sequential allows that."
    return asdict(found), [line]

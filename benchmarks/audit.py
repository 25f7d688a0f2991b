"""Random stories on a closed-loop arm, against the truth: `python -m benchmarks.audit`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import click
from threadpoolctl import threadpool_limits

from benchmarks.table import Figure, at_most, none, print_figures, print_header, print_story
from rigs.audit import Verdict, judge, monitored
from rigs.lab import NO_MODELS
from rigs.stories import ACTS, CONTACTS, PARTS, story
from simgap_ros.settings import Settings

_SHARES = {  # each kind's name in the table, and its limit in %
    "contact rows": ("Rows in contact whose force is wrong or unreliable", 2.0),
    "free rows": ("The same in free motion", 2.0),
    "load rows": ("Rows whose load is further from the truth than its doubt", 2.0),
    "vague rows": ("Rows whose load is vague", 10.0),
    "parts": ("Parts missed, misweighed or told twice", 3.0),
}
_COUNTS = {"tools": "New tools not adopted to 60 g", "contacts": "Contacts not told"}


def figures(total: Verdict) -> Iterator[Figure]:
    for kind, (name, most) in _SHARES.items():
        yield at_most(f"{name}, of {total.judged[kind]}", 100 * total.share(kind), most, " %")
    alarms, stories = total.wrong["false alarms"], total.judged["stories"]
    yield Figure("False alarms", str(alarms), "1 in 50 stories", 50 * alarms <= stories)
    yield none(f"Wrong adoptions, of {total.judged['adoptions']}", total.wrong["adoptions"])
    for kind, name in _COUNTS.items():
        yield Figure(name, f"{total.wrong[kind]} of {total.judged[kind]}")
    for kind in ("carries", "contacts"):
        yield Figure(f"Stray {kind}", str(total.wrong[f"stray {kind}"]))


@click.command()
@click.option("--first", default=0, show_default=True, help="The first story's seed.")
@click.option("--count", default=100, show_default=True, help="Of stories.")
@click.option("--expect", default="parts,contact", help="Without parts, the stories hold none.")
@click.option("--act", "names", type=click.Choice(list(ACTS)), multiple=True, help="Only these.")
@click.option("--cache", type=click.Path(path_type=Path), help="A folder for the simulated runs.")
@click.option("--events", is_flag=True, help="Print each story's events too.")
def main(
    first: int, count: int, expect: str, names: tuple[str, ...], cache: Path | None, events: bool
) -> None:
    """The table goes to the standard output, and each fault to the standard error."""
    if NO_MODELS:
        raise click.ClickException(NO_MODELS)
    settings, total = Settings(expect=expect), Verdict()
    usual = (*PARTS, *CONTACTS) if "parts" in settings.routine else CONTACTS
    with threadpool_limits(1):
        for seed in range(first, first + count):
            played = story(seed, [ACTS[name] for name in names] or usual, cache)
            said = monitored(played, settings)
            verdict = judge(played.work, said, settings)
            total.add(verdict)
            if events:
                print_story(f"seed {seed}", said, [(at, act) for act, at, _ in played.work.acts])
            click.echo("\n  ".join([str(played), *verdict.faults]), err=True)
    for kind in total.wrong:
        worst = [f"{act} {n}" for (each, act), n in total.by_act.most_common() if each == kind]
        click.echo(f"{kind}, by act: {', '.join(worst)}", err=True)
    print_header()
    print_figures(f"{count} stories", figures(total))


if __name__ == "__main__":
    main()

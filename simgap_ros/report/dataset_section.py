"""report.html of `simgap annotate`: the episodes that deserve a look, and what all of them hold."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from simgap_ros import outputs
from simgap_ros.datasets.frames import ARM, COLLISION, DROP, TOOL, UNUSABLE
from simgap_ros.datasets.learning import Learnt
from simgap_ros.datasets.tables import Totals
from simgap_ros.outputs.kinds import report
from simgap_ros.report import phrases
from simgap_ros.report.charts import Chart, axis_around, dots, linear_axis
from simgap_ros.report.conclusions import Conclusion
from simgap_ros.report.html import render
from simgap_ros.twin.summary import Z_95

_MOST_DOTS = 2000
_WITH = {
    COLLISION: "a collision",
    DROP: "a drop",
    TOOL: "another tool",
    ARM: "another arm",
    UNUSABLE: "unusable torques",
}


def conclude_dataset(totals: Totals) -> Conclusion:
    objects, contacts = len(totals.masses), totals.contacts
    text = (
        f"{phrases.count(totals.episodes, 'episode')} with {phrases.count(contacts, 'contact')} "
        f"and {phrases.count(objects, 'object')}."
    )
    if not totals.flagged:
        return Conclusion("good", "Annotated", f"{text} None needs a look.")
    kinds = [
        f"{totals.flags[flag]} with {what}" for flag, what in _WITH.items() if totals.flags[flag]
    ]
    return Conclusion(
        "caution",
        "Annotated",
        f"{text} {totals.flagged} deserve{'s' * (totals.flagged == 1)} a look.",
        f"Look at {phrases.listing(kinds)}. They are flagged in episodes.csv.",
    )


def dataset_charts(totals: Totals) -> list[Chart]:
    peaks = [(episode, peak, np.nan) for episode, peak in totals.peaks]
    series = {
        "Mass of each object in kg, by episode": totals.masses,
        "Peak force in N, by episode": peaks,
    }
    numbers = [each[0] for points in series.values() for each in points]
    charts = []
    for title, points in series.items():
        if points:
            episode, value, spread = np.array(points[:: len(points) // _MOST_DOTS + 1]).T
            margin = max(0.03 * (max(numbers) - min(numbers)), 0.9)
            x = linear_axis(
                min(numbers) - margin,
                max(numbers) + margin,
                min(max(numbers) - min(numbers) + 1, 7),
            )
            ends = value[:, None] + Z_95 * np.outer(spread, [-1.0, 1.0])
            y = axis_around([value, ends.ravel()])
            charts.append(Chart(title, x, y, dots("after", x, y, episode, value, ends)))
    return charts


def write_dataset_report(
    path: Path, totals: Totals, learnt: Learnt, sources: Sequence[Path], warnings: Sequence[str]
) -> None:
    def short(text: str) -> str:
        """A report gets sent around, so it names episodes without the sender's folders."""
        for source in sources:
            text = text.replace(f"{source.parent}/", "") if source.parent.name else text
        return text

    page = render(
        "dataset.html",
        arm=learnt.reader.arm,
        sources=[source.resolve().name for source in sources],
        warnings=[short(warning) for warning in warnings],
        kind="Dataset",
        conclusion=conclude_dataset(totals),
        totals=totals,
        learnt=learnt,
        charts=dataset_charts(totals),
        short=short,
    )
    outputs.write(path, page, report("dataset"))

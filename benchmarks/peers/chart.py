"""Draws the comparison: a bar for each median, with a line from the lowest round to the highest."""

import statistics

from matplotlib.figure import Figure

PANELS = {
    "cpu": "Server CPU a turn (ms)",
    "p99": "First token at p99 (ms)",
    "bytes": "Database bytes per byte of text",
}


def draw(figures, ours, path):
    figure = Figure(figsize=(11, 2.8), layout="constrained")
    for axes, (key, title) in zip(figure.subplots(1, len(PANELS), sharey=True), PANELS.items(), strict=True):
        for place, (system, own) in enumerate(figures.items()):
            if values := own[key]:
                middle = statistics.median(values)
                spread = [[middle - min(values)], [max(values) - middle]]
                bar = axes.barh(place, middle, xerr=spread, color="#33448f" if ours in system else "#b4b2aa")
                axes.bar_label(bar, [f"{middle:,.1f}"], padding=4)
        axes.set(title=title, xticks=[], yticks=range(len(figures)), yticklabels=list(figures))
        axes.set_ylim(len(figures) - 0.4, -0.6)
        axes.margins(x=0.25)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)

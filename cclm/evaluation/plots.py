"""Plots of an experiment, as SVG."""

import io
import itertools
import math
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from cclm.evaluation.report_tables import Figures, families
from cclm.support.text_tables import one_line

COLOURS = {"baseline": "#7a8591", "variant": "#c77700", "main": "#1660b8"}
_PANELS_ACROSS = 5
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "cclm",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.grid": True,
    "grid.color": "#e8ebee",
}


def plots(setting: Figures) -> Iterator[tuple[str, str]]:
    """Each plot's caption and SVG."""
    systems, found = setting["systems"], families(setting["metrics"])
    main = list(systems.values())[-1]
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, in fonts of its own
        for family, metrics in found.items():
            yield f"F1 {family}".strip() + ", with 95% intervals", _svg(_intervals(systems, metrics))
        if pair := _strict_and_lenient(systems, found):
            strict, lenient, names = pair
            figure, panels = _panels(len(names), 0.8 + 0.22 * len(systems), sharey=True)
            for axes, name in zip(panels, names):
                bars(axes, systems, name, strict, lenient)
            yield f"F1 by {strict} match, and in a lighter shade what {lenient} matches add", _svg(figure)
        metrics = next(iter(found.values()))
        for param in main["params"]:
            rest = {name: value for name, value in main["params"].items() if name != param}
            sweep = [trial for trial in main["tuning"] if rest.items() <= trial["params"].items()]
            if len(sweep) > 1:
                caption = (
                    f"Precision against recall on development data, as {param} moves. The ring is the choice."
                )
                yield caption, _svg(_curves(sweep, param, main["params"][param], list(metrics)))


def _strict_and_lenient(systems: Figures, found: Figures) -> tuple[str, str, list[str]] | None:
    """Two families that measure the same things, of which the first is never higher, and those things."""
    names = [list(metrics.values()) for metrics in found.values()]
    if len(names) != 2 or names[0] != names[1]:
        return None
    for strict, lenient in itertools.permutations(found):
        pairs = itertools.product(
            (each["scores"] for each in systems.values()), zip(found[strict], found[lenient])
        )
        if all(scores[low]["f1"] <= scores[high]["f1"] for scores, (low, high) in pairs):
            return strict, lenient, names[0]
    return None


def _panels(count: int, height: float, **options: Any) -> tuple[Figure, list[Any]]:
    across = min(count, _PANELS_ACROSS)
    down = math.ceil(count / across)
    figure = Figure((2 + 1.9 * max(across, 2), height * down), layout="constrained")
    axes = list(figure.subplots(down, across, squeeze=False, **options).flat)
    for unused in axes[count:]:
        unused.remove()
    return figure, axes[:count]


def _intervals(systems: Figures, metrics: Mapping[str, str]) -> Figure:
    figure, panels = _panels(len(metrics), 0.8 + 0.22 * len(systems), sharey=True)
    for axes, (metric, title) in zip(panels, metrics.items()):
        for row, system in enumerate(systems.values()):
            if (score := system["scores"][metric])["predicted"]:
                colour = COLOURS[system["kind"]]
                axes.plot([100 * bound for bound in score["interval"]], [row, row], color=colour)
                axes.plot(100 * score["f1"], row, "o", color=colour, markersize=4)
            else:  # a point at 0 would squeeze all the others together
                place = axes.get_yaxis_transform()
                axes.text(0.03, row, "predicts none", transform=place, va="center", color="grey", fontsize=7)
        axes.set(title=one_line(title), xlabel="F1", ylim=(len(systems) - 0.5, -0.5))
        axes.set_yticks(range(len(systems)), map(one_line, systems))
    return figure


def bars(axes: Any, systems: Figures, name: str, strict: str, lenient: str) -> None:
    """Each system's F1 on the metric "STRICT NAME", in front of that on "LENIENT NAME"."""
    for row, system in enumerate(systems.values()):
        low, high = (system["scores"][f"{family} {name}"] for family in (strict, lenient))
        if low["predicted"]:
            colour = COLOURS[system["kind"]]
            axes.barh(row, 100 * high["f1"], color=colour, alpha=0.35, zorder=2)
            bar = axes.barh(row, 100 * low["f1"], color=colour, zorder=2)
            axes.bar_label(bar, fmt="%.1f", padding=-22, color="white", fontsize=8)
    axes.set(title=one_line(name), xlabel="F1", xlim=(0, 100), ylim=(len(systems) - 0.5, -0.5))
    axes.set_yticks(range(len(systems)), map(one_line, systems))


def _curves(sweep: list[Figures], param: str, chosen: float, metrics: list[str]) -> Figure:
    figure, panels = _panels(len(metrics), 2.5)
    sweep = sorted(sweep, key=lambda trial: trial["params"][param])
    for axes, metric in zip(panels, metrics):
        scores = {trial["params"][param]: trial["scores"].get(metric, {}) for trial in sweep}
        points = {
            k: (100 * s["recall"], 100 * s["precision"]) for k, s in scores.items() if s.get("predicted")
        }
        axes.set(title=one_line(metric), xlabel="recall", ylabel="precision")
        axes.margins(0.2)
        if points:
            axes.plot(*zip(*points.values()), "o-", color=COLOURS["main"], markersize=3, linewidth=1)
            for point in dict.fromkeys(points.values()):
                values = [f"{value:g}" for value in points if points[value] == point]
                label = ", ".join(values) if len(values) < 3 else f"{values[0]} to {values[-1]}"
                axes.annotate(label, point, (5, 4), textcoords="offset points", fontsize=7)
        if chosen in points:
            axes.plot(*points[chosen], "o", color=COLOURS["variant"], markersize=9, fillstyle="none")
    return figure


def _svg(figure: Figure) -> str:
    figure.savefig(
        drawing := io.StringIO(), format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
    )
    return "<svg" + drawing.getvalue().partition("<svg")[2]

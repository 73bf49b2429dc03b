"""The results as a picture: what was solved, and where the time and the tokens went."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import mean

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bench.contest.report import Runs, heading, whole_seeds

Field = Mapping[str, Runs]

BLUE, PALE, ORANGE, GREY = "#2166ac", "#92c5de", "#e08214", "#bababa"


def draw_chart(field: Field, path: Path) -> None:
    figure = Figure(figsize=(12, 2.2 + 0.5 * len(field)), layout="constrained")
    figure.suptitle(heading(field), fontsize=9, wrap=True)
    outcomes, seconds, tokens = figure.subplots(1, 3, sharey=True)
    _outcomes(outcomes, field)
    _means(
        seconds,
        "Seconds a run",
        field,
        {
            "prefill": ("prefill_seconds", PALE),
            "generation": ("generation_seconds", BLUE),
            "harness and commands": ("harness_seconds", GREY),
        },
    )
    _means(tokens, "Tokens a run", field, {"in": ("tokens_in", PALE), "out": ("tokens_out", BLUE)})
    outcomes.invert_yaxis()
    figure.savefig(path, dpi=130)


def _outcomes(axes: Axes, field: Field) -> None:
    solved, hidden, false = (
        [100 * value for value in _mean(field, name)]
        for name in ("solved", "solved_hidden", "false_done")
    )
    parts = {
        "solved": (hidden, BLUE),
        "fails hidden assertions": ([a - b for a, b in zip(solved, hidden, strict=True)], PALE),
        'false "done"': (false, ORANGE),
    }
    _stack(axes, "Share of runs, %", field, parts)
    for row, runs in enumerate(field.values()):
        shares = [100 * mean(run.solved for run in seed) for seed in whole_seeds(runs)]
        if len(shares) > 1:
            axes.plot([min(shares), max(shares)], [row, row], "k|-", linewidth=1)
            axes.set_title("Share of runs, % (line: solved, range over seeds)", fontsize=10)
        axes.text(102, row, f"{sum(run.solved for run in runs)}/{len(runs)}", va="center")
    axes.set_xlim(0, 100)


def _means(axes: Axes, title: str, field: Field, parts: Mapping[str, tuple[str, str]]) -> None:
    bars = {label: (_mean(field, name), colour) for label, (name, colour) in parts.items()}
    _stack(axes, title, field, bars)


def _mean(field: Field, name: str) -> list[float]:
    return [mean(getattr(run, name) for run in runs) for runs in field.values()]


def _stack(
    axes: Axes, title: str, field: Field, parts: Mapping[str, tuple[Sequence[float], str]]
) -> None:
    ends = [0.0] * len(field)
    for label, (widths, colour) in parts.items():
        axes.barh(list(field), widths, left=ends, height=0.6, color=colour, label=label)
        ends = [end + width for end, width in zip(ends, widths, strict=True)]
    axes.set_title(title, fontsize=10)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=2, frameon=False)

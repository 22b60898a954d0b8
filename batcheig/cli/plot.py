"""The map of winners over n and batch size."""

from pathlib import Path

from batcheig.backends.registry import BACKENDS
from batcheig.engine.planning.profile import DTYPES, KINDS, Profile
from batcheig.engine.planning.thresholds import COUNTS, SIZES, winner


def plot_winners(profile: Profile, workers: int, path: Path) -> None:
    try:
        from matplotlib import colormaps
        from matplotlib.colors import to_rgb
        from matplotlib.figure import Figure
        from matplotlib.patches import Patch
    except ImportError:
        raise ImportError('--plot needs matplotlib: pip install "batcheig[plot]"') from None

    colours = {name: to_rgb(colormaps["tab10"](k % 10)) for k, name in enumerate(BACKENDS)} | {"none": to_rgb("white")}
    figure, seen = Figure(figsize=(12, 2.5 * len(KINDS) / len(DTYPES)), layout="constrained"), set[str]()
    panels = figure.subplots(len(KINDS) // len(DTYPES), len(DTYPES), sharex=True, sharey=True)
    for axes, kind in zip(panels.flat, KINDS, strict=True):
        winners = [[winner(profile, workers, kind, n, count) for n in SIZES] for count in COUNTS]
        seen.update(*winners)
        axes.pcolormesh(SIZES, COUNTS, [[colours[name] for name in row] for row in winners], shading="nearest")
        axes.set(title=kind, xscale="log", yscale="log", xlim=(SIZES[0], SIZES[-1]), ylim=(0.7, COUNTS[-1]))
        axes.minorticks_off()
        for axis in axes.xaxis, axes.yaxis:
            axis.set_major_formatter("{x:,.0f}")
    figure.suptitle(f"The chosen backend for NumPy arrays, with workers={workers}")
    figure.supxlabel("n")
    figure.supylabel("matrices")
    legend = [Patch(color=colour, label=name) for name, colour in colours.items() if name in seen]
    figure.legend(handles=legend, loc="outside right upper")
    figure.savefig(path, format=path.suffix[1:] or "png")

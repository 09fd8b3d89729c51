"""Draw each engine's speed against the fastest peer's, a row for each workload."""

from engines import OURS
from matplotlib import rc_context
from matplotlib.figure import Figure

STYLES = {
    "s2sad.jit": ("o", "#0b5cad", "s2sad, jit=True"),
    "s2sad": ("o", "#7db7e8", "s2sad"),
    "jax.jit": ("s", "#d9730d", "jax.jit"),
    "torch.compile": ("^", "#555555", "torch.compile"),
    "torch": ("v", "#999999", "PyTorch"),
    "autograd": ("x", "#999999", "autograd"),
}
SLOWEST = 1 / 100  # anything slower is drawn at the edge


def draw(speeds, names, file):
    """`speeds[engine][workload]` is the fastest peer's time over the engine's."""
    figure = Figure(figsize=(8, 1.5 + 0.32 * len(names)), layout="constrained")
    axes = figure.subplots()
    axes.axvline(1, color="#333333", linewidth=0.8)
    for engine, (marker, colour, label) in STYLES.items():
        if found := speeds.get(engine):
            places = [max(speed, SLOWEST) for speed in found.values()], [*map(names.index, found)]
            size, layer = (70, 3) if engine in OURS else (28, 2)
            axes.scatter(*places, size, colour, marker=marker, label=label, zorder=layer)
    axes.set_xscale("log")
    axes.set_xticks([SLOWEST, 0.1, 1, 10], ["0.01 or less", "0.1", "1", "10"])
    axes.set_xlabel("Speed of value and gradient, relative to the fastest peer (right is faster)")
    axes.set_yticks(range(len(names)), names)
    axes.invert_yaxis()
    axes.grid(color="#e6e6e6")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=6, frameon=False, handletextpad=0.1)
    with rc_context({"svg.hashsalt": "s2sad", "svg.fonttype": "none"}):
        figure.savefig(file, metadata={"Date": None})

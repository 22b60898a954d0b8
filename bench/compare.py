"""Time batcheig beside NumPy, SciPy, PyTorch, JAX, AOCL and faer (those installed), and beside the machine's limits."""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
CURVES = {
    ("eigh", "float32"): [2, 3, 4, 8, 16, 32, 64, 128, 320, 512, 1000],
    ("eigh", "float64"): [2, 3, 4, 8, 16, 32, 64, 128, 320, 512, 1000],
    ("eigh", "complex128"): [4, 16, 64, 320],
    ("eigvalsh", "float64"): [3, 32, 320],
    ("eig", "float64"): [3, 8, 16, 32, 64, 128, 320, 500, 1000, 2000],
    ("eig", "complex128"): [3, 4, 16, 64, 128, 320, 500, 1000],
}
HEADLINE_JOBS = ("eigh", "float32"), ("eigh", "float64"), ("eig", "float64"), ("eig", "complex128")
HEADLINE_SIZES = 3, 16, 64, 320, 1000
ON_ONE_CORE = [(*job, n) for job, sizes in CURVES.items() for n in sizes]
ON_ALL_CORES = [
    ("eigh", "float32", 3),
    ("eigh", "float64", 16),
    ("eigh", "float32", 320),
    ("eigh", "float64", 1000, 1),
    ("eig", "complex128", 4),
    ("eig", "float64", 1000, 1),
    ("eig", "complex128", 1000, 10),
]


def measure(shapes, pythons, one_core):
    """In a child process, since the libraries read their thread counts on import."""
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    if one_core:
        environment["OMP_NUM_THREADS"] = environment["RAYON_NUM_THREADS"] = "1"
    command = [sys.executable, HERE / "contest.py", json.dumps(shapes), *pythons, *["--one-core"] * one_core]
    return json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)


def speed_up(row):
    return min(row["peers"].values()) / row["ours"]


def microseconds(seconds):
    return f"{float(f'{seconds * 1e6:.3g}'):,.12g}"


def markdown(header, *rows):
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in (header, ["---"] * len(header), *rows))


def table(run):
    def cells(row):
        call = f"`{row['solver']}`", row["dtype"], row["n"], f"{row['count']:,}", row["backend"]
        times = map(microseconds, (row["ours"], *row["peers"].values()))
        return *call, *times, f"**{speed_up(row):.1f}×**", f"{microseconds(row['limit'])} ({row['bound']})"

    header = "Call", "dtype", "n", "Stack", "Backend", "batcheig", *run["rows"][0]["peers"], "Speed-up", "Limit"
    rates = ", ".join(f"{rate / 1e9:.0f} Gflop/s in {dtype}" for dtype, rate in run["flops"].items())
    return f"{markdown(header, *map(cells, run['rows']))}\n\nLimits: {run['bandwidth'] / 1e9:.0f} GB/s, {rates}."


def headline(run):
    ratios = {(row["solver"], row["dtype"], row["n"]): speed_up(row) for row in run["rows"]}

    def cells(solver, dtype):
        row = [ratios[solver, dtype, n] for n in HEADLINE_SIZES]
        return f"`{solver}` {dtype}", *(f"{ratio:.{int(ratio < 9.95)}f}" for ratio in row)

    *others, last = run["rows"][0]["peers"]
    return (
        f"Times faster than the fastest of {', '.join(others)} and {last}, on one core\n"
        f"({processor()}, {run['instruction_set']}; [method and more](docs/performance.md)):\n\n"
        + markdown(("n", *HEADLINE_SIZES), *(cells(*job) for job in HEADLINE_JOBS))
    )


def processor():
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return named[1] if named else platform.processor()


def report(one, every):
    return (
        f"{processor()}, {every['cores']} cores, {one['instruction_set']}; {one['versions']}. Microseconds per matrix."
        f"\n\n### One core\n\n{table(one)}\n\n### All cores\n\n{table(every)}"
    )


def plot(rows, path):
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(figsize=(7.5, 4.2), layout="constrained")
    for job in CURVES:
        curve = [row for row in rows if (row["solver"], row["dtype"]) == job]
        axes.loglog([row["n"] for row in curve], list(map(speed_up, curve)), "o-", markersize=4, label=" ".join(job))
    axes.axhline(1, color="gray", linewidth=1)
    for axis, ticks in (axes.xaxis, [2**k for k in range(1, 12)]), (axes.yaxis, [1, 2, 5, 10, 20, 50, 100]):
        axis.set_ticks(ticks, map(str, ticks))
        axis.set_ticks([], minor=True)
    axes.set(xlabel="matrix size n", ylabel="times faster than the fastest peer, one core")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=110)


def replace_measured(page, text):
    begin, end = "<!-- measured -->", "<!-- /measured -->"
    old = page.read_text(encoding="utf-8")
    page.write_text(f"{old[: old.index(begin)]}{begin}\n{text}\n{old[old.index(end) :]}", encoding="utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", action="append", default=[], help="a Python whose peers join or replace this one's")
    parser.add_argument("--write", action="store_true", help="update the README and the docs (needs matplotlib)")
    arguments = parser.parse_args()
    one = measure(ON_ONE_CORE, arguments.python, one_core=True)
    text = report(one, measure(ON_ALL_CORES, arguments.python, one_core=False))
    print(text, headline(one), sep="\n\n", flush=True)
    if arguments.write:
        replace_measured(ROOT / "docs/performance.md", text)
        replace_measured(ROOT / "README.md", headline(one))
        plot(one["rows"], ROOT / "docs/speedup.png")


if __name__ == "__main__":
    main()

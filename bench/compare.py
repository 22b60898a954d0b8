"""Time batcheig beside NumPy, SciPy, PyTorch and JAX (those installed), and beside the machine's own limits.

python bench/compare.py            print the tables
python bench/compare.py --write    also update docs/performance.md and its plot
"""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
DOCS = HERE.parent / "docs"
CURVES = {
    ("eigh", "float32"): [2, 3, 4, 8, 16, 32, 64, 128, 320, 512],
    ("eigh", "float64"): [2, 3, 4, 8, 16, 32, 64, 128, 320, 512],
    ("eigh", "complex128"): [4, 16, 64, 320],
    ("eigvalsh", "float64"): [3, 32, 320],
    ("eig", "float64"): [3, 8, 16, 32],
    ("eig", "complex128"): [4, 16, 64],
}
ON_ONE_CORE = [(*job, n) for job, sizes in CURVES.items() for n in sizes]
ON_ALL_CORES = [("eigh", "float32", 3), ("eigh", "float64", 16), ("eigh", "float32", 320), ("eig", "complex128", 4)]


def measure(shapes, one_core):
    """In a child process, since the libraries read their thread counts on import."""
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    if one_core:
        environment["OMP_NUM_THREADS"] = "1"
    command = [sys.executable, HERE / "contest.py", json.dumps(shapes), *["--one-core"] * one_core]
    return json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)


def speed_up(row):
    return min(row["peers"].values()) / row["ours"]


def microseconds(seconds):
    return f"{float(f'{seconds * 1e6:.3g}'):,g}"


def table(run):
    peers = list(run["rows"][0]["peers"])
    lines = [["Call", "dtype", "n", "Backend", "batcheig", *peers, "Speed-up", "Limit"]]
    lines.append(["---"] * len(lines[0]))
    for row in run["rows"]:
        times = [microseconds(seconds) for seconds in (row["ours"], *row["peers"].values())]
        limit = f"{microseconds(row['limit'])} ({row['bound']})"
        lines.append(
            [
                f"`{row['solver']}`",
                row["dtype"],
                str(row["n"]),
                row["backend"],
                *times,
                f"**{speed_up(row):.1f}×**",
                limit,
            ]
        )
    rates = ", ".join(f"{rate / 1e9:.0f} Gflop/s in {dtype}" for dtype, rate in run["flops"].items())
    return (
        "\n".join(f"| {' | '.join(line)} |" for line in lines)
        + f"\n\nLimits: {run['bandwidth'] / 1e9:.0f} GB/s, {rates}."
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
    for axis, ticks in (axes.xaxis, [2, 4, 8, 16, 32, 64, 128, 256, 512]), (axes.yaxis, [1, 2, 5, 10, 20, 50]):
        axis.set_ticks(ticks, map(str, ticks))
        axis.set_ticks([], minor=True)
    axes.set(xlabel="matrix size n", ylabel="times faster than the fastest peer, one core")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--write", action="store_true", help="update docs/performance.md (needs matplotlib)")
    arguments = parser.parse_args()
    one = measure(ON_ONE_CORE, one_core=True)
    text = report(one, measure(ON_ALL_CORES, one_core=False))
    print(text)
    if arguments.write:
        page, begin, end = DOCS / "performance.md", "<!-- measured -->", "<!-- /measured -->"
        old = page.read_text(encoding="utf-8")
        page.write_text(f"{old.partition(begin)[0]}{begin}\n{text}\n{end}{old.partition(end)[2]}", encoding="utf-8")
        plot(one["rows"], DOCS / "speedup.png")


if __name__ == "__main__":
    main()

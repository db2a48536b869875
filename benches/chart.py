"""Draw the race's ratios: python -m benches.chart race.json docs/race.png"""

import argparse
import json
from pathlib import Path

from matplotlib.figure import Figure

from .report import duration


def draw(race):
    """A bar for each case in which we were accurate and another library was timed."""
    results = [
        result
        for result in race["results"]
        if result["sound"] and result["ratio"] and "fastlogreg" not in (result["peer"] or "")
    ]
    results.sort(key=lambda result: result["ratio"])
    figure = Figure(figsize=(9, 1.1 + 0.3 * len(results)), layout="constrained")
    ax = figure.subplots()
    ratios = [result["ratio"] for result in results]
    bars = ax.barh([result["title"] for result in results], ratios, color="C0", height=0.7)
    ax.bar_label(bars, [caption(result) for result in results], padding=4, fontsize="small")
    ax.axvline(1, color="0.2", linewidth=0.8, linestyle=":")
    ax.set_xlabel(f"times faster than the fastest peer ({race['machine']})")
    ax.margins(x=0.55, y=0.01)
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params("y", length=0, labelsize="small")
    return figure


def caption(result):
    if result["peer"] is None:
        return f"over {result['ratio']:.1f}x"
    return f"{result['ratio']:.1f}x  ({result['peer']}, {duration(result['peer_seconds'])})"


def main(argv=None):
    parser = argparse.ArgumentParser(prog="python -m benches.chart", description=__doc__)
    parser.add_argument("results", type=Path, help="from python -m benches.race --json FILE")
    parser.add_argument("picture", type=Path)
    options = parser.parse_args(argv)
    draw(json.loads(options.results.read_text())).savefig(options.picture, dpi=100)


if __name__ == "__main__":
    main()

"""Results as a Markdown table and as JSON."""

import json
import platform
import re
import sys
from dataclasses import asdict
from pathlib import Path

import joblib

from .method import OUR_GAP

HEADER = [
    "case",
    "ours",
    "fastest peer",
    "ratio",
    "target",
    "passes",
    "extra MB",
    "peer's MB",
    "gap",
]


def machine():
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{joblib.cpu_count()} cores of {name[1] if name else platform.machine()}"


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.1 else f"{1000 * seconds:.3g} ms"


def line(cells):
    return "| " + " | ".join(cells) + " |"


def header(titles=HEADER):
    return line(titles) + "\n" + line(["---"] * len(titles))


def row(result):
    if result.error is not None:
        return line([result.title, "**failed**", *[""] * (len(HEADER) - 2)])
    peer = ratio = ""
    if result.peer is not None:
        peer, ratio = f"{result.peer}, {duration(result.peer_seconds)}", f"{result.ratio:.1f}x"
    elif result.ratio is not None:
        peer, ratio = f"none within {duration(result.peer_seconds)}", f"over {result.ratio:.1f}x"
    target = "" if result.target is None else f"{result.target:g}x"
    if target and result.peer is not None and result.ratio < result.target:
        target += ", missed"
    passes = "" if result.passes is None else f"{result.passes:.1f}"
    memory = ["" if b is None else f"{b / 1e6:.0f}" for b in (result.memory, result.peer_memory)]
    gap = f"{result.gap:.0e}" if result.sound else f"**{result.gap:.0e}**"
    return line([result.title, duration(result.seconds), peer, ratio, target, passes, *memory, gap])


def log(result):
    """How each peer fared, on stderr so that stdout stays one table."""
    verdicts = "; ".join(f"{name}: {verdict}" for name, verdict in result.verdicts.items())
    print(f"{result.name}: {result.error or verdicts or 'no peer'}", file=sys.stderr, flush=True)


def save(results, file, small):
    rows = [asdict(result) | {"ratio": result.ratio, "sound": result.sound} for result in results]
    file.write_text(json.dumps({"machine": machine(), "small": small, "results": rows}, indent=1))


def conclude(results):
    """Name the missing peers, and fail where we were wrong. Being slow is no failure."""
    missing = {
        name for r in results for name, verdict in r.verdicts.items() if verdict == "not installed"
    }
    print(f"\nOn {machine()}. The gap is our objective's relative distance from the optimum.")
    if missing:
        print(f"Not installed, so not raced: {', '.join(sorted(missing))}.")
    if wrong := [result.name for result in results if not result.sound]:
        sys.exit(f"Failed, or more than {OUR_GAP:g} from the optimum: {', '.join(wrong)}")

"""Make the tutorial's data, then its pictures: python docs/make_tutorial.py [--output FOLDER]

The pictures come from running the Python blocks of tutorial.md, so the two cannot disagree.
"""

import argparse
import contextlib
import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image

DOCS = Path(__file__).resolve().parent
BLOCK_OR_PICTURE = re.compile(r"^```python\n(.*?)^```|^!\[[^\]]*\]\((\S+)\)", re.S | re.M)
ROWS = 100


def write_table(path, header, columns, log_odds, rng):
    labels = log_odds > rng.logistic(size=ROWS)
    table = np.column_stack([*columns, labels])
    np.savetxt(path, table, fmt="%.3f,%.3f,%d", header=header, comments="")


def make_data(folder):
    rng = np.random.default_rng(3)
    x1, x2 = rng.normal(0, 1.2, ROWS), rng.normal(3, 2.5, ROWS)
    write_table(
        folder / "two_features.csv", "x1,x2,label", [x1, x2], 2.5 + 1.2 * x1 - 0.9 * x2, rng
    )
    first, second = rng.uniform(30, 100, (2, ROWS))
    log_odds = 0.2 * (first + second) - 25
    write_table(folder / "exams.csv", "exam1,exam2,admitted", [first, second], log_odds, rng)


def make_pictures(folder):
    names = {}
    for block, picture in BLOCK_OR_PICTURE.findall((DOCS / "tutorial.md").read_text("utf-8")):
        if block:
            exec(block, names)
            continue
        plt.savefig(folder / picture, dpi=80)
        plt.close("all")
        # A palette makes the file a third of the size.
        palette = Image.open(folder / picture).quantize(method=Image.Quantize.FASTOCTREE)
        palette.save(folder / picture, optimize=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--output", type=Path, default=DOCS.parent, help="where to write data/ and docs/"
    )
    output = parser.parse_args().output
    for name in "data", "docs":
        (output / name).mkdir(parents=True, exist_ok=True)
    plt.switch_backend("agg")
    with contextlib.chdir(output):
        make_data(Path("data"))
        make_pictures(Path("docs"))


if __name__ == "__main__":
    main()

"""Learning to read MNIST through a theory, with no digit labels and the default settings.

An epoch shows 60,000 images. Test rows are made of the 10,000 test images. A seed takes a minute or two on one core.
"""

import json
import time
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np

import lnt
from benchmarks.harness import options
from examples.solver_layer import puzzles
from examples.solver_layer.puzzles import ImageSampler, unlabeled
from tests.support import ROOT
from tests.theories import long_addition


def example(name: str) -> dict[str, Any]:
    return json.loads((ROOT / f"examples/solver_layer/{name}.json").read_text())["theory"]


# The theory, the maker of rows, the images in a row, and the digits among those.
TASKS = {
    "sums": (example("addition"), puzzles.addition, 2, 2),
    "doubles": (example("addition"), puzzles.doubles, 2, 2),
    "4-digit": (long_addition(4), partial(puzzles.long_addition, digits=4), 8, 8),
    "15-digit": (long_addition(15), partial(puzzles.long_addition, digits=15), 30, 30),
    "algebra": (example("algebra"), puzzles.algebra, 4, 4),
    "sudoku-4": (example("sudoku_4"), puzzles.EXAMPLES["sudoku_4"][0], 16, 7),
    "sudoku-9": (example("sudoku_9"), puzzles.EXAMPLES["sudoku_9"][0], 81, 36),
}


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--gradient", default="auto")
    parser.add_argument("--baseline", action="store_true", help="also train the dense head")
    parser.add_argument("--design", action="store_true", help="test on a tenth of the training images instead")
    asked = parser.parse_args()
    training, test = (np.load(asked.shared / f"data/mnist/{part}.npz") for part in ("train", "test"))
    known, unseen = (training["x"], training["y"]), (test["x"], test["y"])
    if asked.design:
        known, unseen = [part[:54_000] for part in known], [part[54_000:] for part in known]
    for name in asked.tasks:
        theory, make, images, digits = TASKS[name]
        make_test = puzzles.addition if make is puzzles.doubles else make
        data = {
            "dataset": unlabeled(make(ImageSampler(*known, seed=0), len(known[0]) // images)),
            "test": make_test(ImageSampler(*unseen, seed=1), len(unseen[0]) // digits),
        }
        settings = {"gradient": asked.gradient, "baseline": asked.baseline}
        start = time.process_time()
        result = lnt.run(
            {"kind": "solver_layer", "data": data, "theory": theory, "hyperparameters": settings, "seeds": asked.seeds}
        )
        metrics = result.metrics
        print(
            f"{name}, {result.chosen[0]['gradient']}: {metrics.model_accuracy:.2%}",
            f"({', '.join(f'{seed.model_accuracy:.2%}' for seed in metrics.seeds)});",
            f"symbols {metrics.symbol_accuracy:.2%};",
            *([f"dense head {metrics.baseline_accuracy:.2%};"] if asked.baseline else []),
            f"{fmean(own['restarts'] for own in result.chosen):.1f} restarts",
            f"and {(time.process_time() - start) / len(asked.seeds):.0f} CPU seconds a seed",
            *metrics.warnings,
            flush=True,
        )


if __name__ == "__main__":
    main()

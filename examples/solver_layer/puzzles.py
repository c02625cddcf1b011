"""Make the datasets of the solver-layer examples from images of digits.

    python examples/solver_layer/puzzles.py
    lnt run examples/solver_layer/addition.json

The images are the 1,797 digits of 8 by 8 pixels that scikit-learn ships (Alpaydin and Kaynak, from the UCI repository).
Training and test rows never share an image, and only test rows say which digits their images show.
"""

from functools import partial
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split


class ImageSampler:
    """Samples images of given digits. No image is used twice until all images of its digit have been used."""

    def __init__(self, images, digits, seed):
        self.images, self.digits, self.random = images, digits, np.random.default_rng(seed)

    def draw(self, *shape):
        """Random digits, in the proportions that the images have."""
        return np.resize(self.random.permutation(self.digits), shape).astype(np.int64)

    def show(self, blank=None, **symbols):
        """An array of images for each array of digits, and the digits themselves as `NAME_symbols`."""
        wanted = np.concatenate([digits.ravel() for digits in symbols.values()])
        shown = np.zeros((len(wanted), *self.images.shape[1:]), self.images.dtype)
        for digit in set(range(10)) - {blank}:
            places = self.random.permutation(np.flatnonzero(wanted == digit))
            shown[places] = self.images[
                np.resize(self.random.permutation(np.flatnonzero(self.digits == digit)), len(places))
            ]
        parts = np.split(shown, np.cumsum([digits.size for digits in symbols.values()]))
        arrays = {f"{name}_symbols": digits for name, digits in symbols.items()}
        for (name, digits), part in zip(symbols.items(), parts, strict=False):
            arrays[name] = part.reshape(*digits.shape, *self.images.shape[1:])
        return arrays


def addition(sampler, rows):
    a, b = sampler.draw(2, rows)
    return {**sampler.show(a=a, b=b), "total": a + b}


def doubles(sampler, rows):
    """Only the ten sums d + d."""
    a = sampler.draw(rows)
    return {**sampler.show(a=a, b=a), "total": 2 * a}


def long_addition(sampler, rows, digits=4):
    """The least significant digit comes first."""
    a, b = sampler.draw(2, rows, digits)
    powers = 10 ** np.arange(digits + 1)
    total = (a + b) @ powers[:-1]
    return {**sampler.show(a=a, b=b), "total": total[:, None] // powers % 10}


def algebra(sampler, rows):
    """a x + b = c, where c has two digits, the most significant first."""
    a, x, b = sampler.random.integers([1, 0, 0], 10, (rows, 3)).T
    return {**sampler.show(a=a, b=b, c=np.stack(np.divmod(a * x + b, 10), axis=1)), "x": x}


def sudoku(sampler, rows, box, clues):
    """Puzzles with one solution, and now and then a few more `clues`. An empty cell is black, and reads 0."""
    made = [_puzzle(sampler.random, box, clues) for _ in range(rows)]
    return {
        **sampler.show(blank=0, clue=np.array([clue for clue, _ in made])),
        "grid": np.array([grid for _, grid in made]),
    }


def _puzzle(random, box, clues):
    """Empty the cells of a shuffled grid one by one, each only if the remaining clues force its digit."""
    side = box * box
    rows, columns = (np.ravel([band * box + random.permutation(box) for band in random.permutation(box)]) for _ in "rc")
    grid = random.permutation(side)[(rows[:, None] % box * box + rows[:, None] // box + columns) % side].ravel() + 1
    r, c = np.divmod(np.arange(side * side), side)
    units = [group[:, None] == group for group in (r, c, r // box * box + c // box)]
    peers, clue = np.any(units, axis=0), grid.copy()
    for cell in random.permutation(side * side):
        clue[cell] = 0
        only_digit = len(set(clue[peers[cell]])) == side
        places = (clue == 0) & ~peers[clue == grid[cell]].any(axis=0)
        only_place = any(np.count_nonzero(places & unit[cell]) == 1 for unit in units)
        if not (only_digit or only_place):
            clue[cell] = grid[cell]
        if np.count_nonzero(clue) == clues:
            break
    return clue.reshape(side, side), grid.reshape(side, side)


def unlabeled(arrays):
    return {name: array for name, array in arrays.items() if not name.endswith("_symbols")}


EXAMPLES = {
    "addition": (addition, 2_000),
    "long_addition": (long_addition, 600),
    "algebra": (algebra, 1_500),
    "sudoku_4": (partial(sudoku, box=2, clues=7), 400),
    "sudoku_9": (partial(sudoku, box=3, clues=36), 200),
}


def write(folder):
    digits = load_digits()
    images, test_images, known, test_known = train_test_split(
        digits.images.astype(np.uint8), digits.target, test_size=0.25, random_state=0, stratify=digits.target
    )
    folder.mkdir(exist_ok=True)
    for name, (make, rows) in EXAMPLES.items():
        np.savez(folder / f"{name}_train.npz", **unlabeled(make(ImageSampler(images, known, seed=0), rows)))
        np.savez(folder / f"{name}_test.npz", **make(ImageSampler(test_images, test_known, seed=1), rows // 4))


if __name__ == "__main__":
    write(Path(__file__).with_name("data"))

"""A few rows with the symbols that were read from them, small enough to keep for a picture."""

import json
import math
from itertools import chain, zip_longest

import numpy as np
from numpy.typing import NDArray

from lnt.methods.solver_layer.checking import symbols_name
from lnt.methods.solver_layer.items import channel_axis
from lnt.methods.solver_layer.layer import Tensors
from lnt.methods.solver_layer.learners import SolverLearner, take
from lnt.methods.solver_layer.model import label_of
from lnt.rules.theories.variables import Variable
from lnt.spec.plot_data import Reading, Symbol
from lnt.tasks.theory_outputs import NO_SOLUTION

_MOST_ROWS, _MOST_SYMBOLS, _MOST_PIXELS = 9, 81, 32
_SEARCHED = 16
"""Times as many rows as are shown, to find some that it gets wrong."""


def readings(learner: SolverLearner, arrays: Tensors) -> list[Reading]:
    """Wrong and right rows by turns. `arrays` must hold no test rows."""
    theory = learner.theory
    count = min(max(_MOST_SYMBOLS // theory.symbol_count, 1), _MOST_ROWS)
    arrays = take(arrays, slice(count * _SEARCHED))
    answers = learner.answer(learner.logits(arrays))
    right = answers.right(arrays).numpy()
    by_turns = chain.from_iterable(zip_longest(np.flatnonzero(~right), np.flatnonzero(right)))
    rows = sorted([int(row) for row in by_turns if row is not None][:count], key=lambda row: right[row])

    def outputs(values: Tensors, row: int) -> str:
        return label_of({own.name: own.to_python(values[own.name][row].tolist()) for own in theory.outputs})

    def symbols(row: int) -> dict[str, list[Symbol]]:
        found, room = {}, _MOST_SYMBOLS
        for variable in theory.inputs:
            cells = arrays[variable.name][row].numpy().reshape(-1, *learner.perception.items[variable.name])[:room]
            read = answers.symbols[variable.name][row].flatten().tolist()
            known = arrays.get(symbols_name(theory, variable))
            truths = [None] * len(cells) if known is None else known[row].flatten().tolist()
            found[variable.name] = [_symbol(variable, *own) for own in zip(cells, read, truths, strict=False)]
            if not (room := room - len(cells)):
                break
        return found

    return [
        Reading(
            symbols=symbols(row),
            answer=outputs(answers.outputs, row) if answers.solved[row] else NO_SOLUTION,
            label=outputs(arrays, row),
        )
        for row in rows
    ]


def _symbol(variable: Variable, item: NDArray[np.float32], read: int, truth: int | None) -> Symbol:
    def spelled(value: int) -> str:
        return json.dumps(bool(value) if variable.boolean else value)

    pixels = _thumbnail(item)
    return Symbol(
        pixels=pixels.tobytes(), shape=pixels.shape, read=spelled(read), truth=None if truth is None else spelled(truth)
    )


def _thumbnail(item: NDArray[np.float32]) -> NDArray[np.uint8]:
    """Shape (height, width, 1 or 3), from the item's least number to its greatest."""
    image = item.astype(np.float64) - item.min()
    if image.ndim < 2:
        width = math.ceil(math.sqrt(image.size))
        image = np.pad(image.ravel(), (0, -image.size % width)).reshape(-1, width)
    channels = channel_axis(image.shape)
    image = image[..., None] if channels is None else np.moveaxis(image, channels, 2)
    step = math.ceil(max(image.shape[:2]) / _MOST_PIXELS)
    image = image[::step, ::step, : 3 if image.shape[2] >= 3 else 1]
    return (255 * image / (image.max() or 1)).round().astype(np.uint8)

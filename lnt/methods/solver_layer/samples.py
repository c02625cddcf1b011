"""Sample rows with thumbnails of their images and the symbols read from them, which are stored for a plot."""

import json
import math
from itertools import chain, zip_longest

import numpy as np
from numpy.typing import NDArray

from lnt.methods.solver_layer.checking import symbols_name
from lnt.methods.solver_layer.item_shapes import channel_axis
from lnt.methods.solver_layer.layer import Tensors
from lnt.methods.solver_layer.learners import SolverLearner, take
from lnt.methods.solver_layer.model import label_of
from lnt.rules.theories.variables import Variable
from lnt.spec.plot_data import Reading, Symbol
from lnt.tasks.theory_outputs import NO_SOLUTION

_MOST_ROWS, _MOST_SYMBOLS, _MOST_PIXELS = 9, 81, 32
_SEARCHED = 16
"""This many times as many rows are searched as are shown, to find some that the model gets wrong."""


def readings(learner: SolverLearner, arrays: Tensors) -> list[Reading]:
    """As many wrong rows as right ones, where possible. `arrays` must hold no test rows."""
    theory = learner.theory
    count = min(max(_MOST_SYMBOLS // theory.symbol_count, 1), _MOST_ROWS)
    arrays = take(arrays, slice(count * _SEARCHED))
    answers = learner.answer(learner.logits(arrays))
    right = answers.right(arrays).numpy()
    alternating = chain.from_iterable(zip_longest(np.flatnonzero(~right), np.flatnonzero(right)))
    rows = sorted([int(row) for row in alternating if row is not None][:count], key=lambda row: right[row])

    def outputs(values: Tensors, row: int) -> str:
        return label_of({output.name: output.to_python(values[output.name][row].tolist()) for output in theory.outputs})

    def symbols(row: int) -> dict[str, list[Symbol]]:
        found, remaining = {}, _MOST_SYMBOLS
        for variable in theory.inputs:
            cells = arrays[variable.name][row].numpy().reshape(-1, *learner.perception.items[variable.name])[:remaining]
            read = answers.symbols[variable.name][row].flatten().tolist()
            known = arrays.get(symbols_name(theory, variable))
            truths = [None] * len(cells) if known is None else known[row].flatten().tolist()
            found[variable.name] = [_symbol(variable, *parts) for parts in zip(cells, read, truths, strict=False)]
            if not (remaining := remaining - len(cells)):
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
    def as_text(value: int) -> str:
        return json.dumps(bool(value) if variable.boolean else value)

    pixels = _thumbnail(item)
    return Symbol(
        pixels=pixels.tobytes(), shape=pixels.shape, read=as_text(read), truth=None if truth is None else as_text(truth)
    )


def _thumbnail(item: NDArray[np.float32]) -> NDArray[np.uint8]:
    """Shape (height, width, 1 or 3), scaled so that the item's range becomes 0 to 255."""
    image = item.astype(np.float64) - item.min()
    if image.ndim < 2:
        width = math.ceil(math.sqrt(image.size))
        image = np.pad(image.ravel(), (0, -image.size % width)).reshape(-1, width)
    channels = channel_axis(image.shape)
    image = image[..., None] if channels is None else np.moveaxis(image, channels, 2)
    step = math.ceil(max(image.shape[:2]) / _MOST_PIXELS)
    image = image[::step, ::step, : 3 if image.shape[2] >= 3 else 1]
    return (255 * image / (image.max() or 1)).round().astype(np.uint8)

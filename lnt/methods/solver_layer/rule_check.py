"""Whether a theory can give the training labels, without training."""

import time
from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from lnt.data.files.arrays import numbers
from lnt.data.table import Table
from lnt.rules.smt.solving import Solver, SolverTimeoutError
from lnt.rules.theories.theory import Theory
from lnt.spec.metrics import RuleFigures
from lnt.spec.solver_layer import SOLVER_SECONDS, SolverLayerExperiment

_MOST_ROWS = 200


def check_rules(spec: SolverLayerExperiment, tables: Mapping[str, Table]) -> tuple[list[RuleFigures], list[str]]:
    """Any warnings. The inputs have no labels, so the constraints get no figures."""
    theory, frame = Theory(**spec.theory.model_dump()), tables[spec.data.dataset].frame
    rows = np.linspace(0, frame.height - 1, min(frame.height, _MOST_ROWS), dtype=np.int64)
    outputs = {variable.name: numbers(variable.name, frame[variable.name].gather(rows)) for variable in theory.outputs}
    labels = [{name: values[row].tolist() for name, values in outputs.items()} for row in range(len(rows))]
    possible, deadline = [], time.monotonic() + SOLVER_SECONDS
    # A request must not hold the API for long, so a slow theory is tested on fewer rows.
    with suppress(SolverTimeoutError):
        solver = Solver(theory, SOLVER_SECONDS)
        for label in labels:
            possible.append(solver.can_give(label))
            if time.monotonic() > deadline:
                break
    if all(possible):
        return [], []
    example = ", ".join(f"{name} = {value}" for name, value in labels[possible.index(False)].items())
    return [], [
        f"{possible.count(False)} of the {len(possible)} training rows that were checked have labels that no inputs "
        f"can give, such as {example}. Correct the theory or the labels, or training will ignore such rows."
    ]

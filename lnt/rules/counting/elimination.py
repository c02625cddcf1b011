"""Planning the sum over all assignments of a theory's variables, by variable elimination. counter.py runs the plan."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from string import ascii_uppercase

from lnt import limits
from lnt.rules.counting.factors import Factor, TooLargeError, factorise
from lnt.rules.theories.terms import Cell, Term, combinations
from lnt.rules.theories.variables import Variable, cells

Scope = Sequence[Cell]


@dataclass(frozen=True)
class Step:
    """One step multiplies two tensors, and may sum out a cell. A tensor has an axis for each cell, and one for rows."""

    left: int
    right: int
    result: int
    subscripts: str
    """The step in the notation of `einsum`."""
    axes: tuple[int, ...]
    """The result's axes, without the last one, which is for rows."""
    backward: list[tuple[int, int, str]]
    """For each operand that needs a gradient: its number, the other operand's, and the gradient's `einsum`."""


@dataclass(frozen=True)
class Plan:
    """The steps that sum over all assignments.

    Tensors are numbered in this order: the weights of each weighted cell, the factors, and the result of each step.
    """

    weighted: Sequence[Variable]
    observed: Sequence[Variable]
    factors: list[Factor]
    facts: list[Factor]
    """The factors that have only observed cells. They take no part in the steps."""
    steps: list[Step]
    unpaired: list[Cell]
    """Cells that occur in fewer than two tensors, and so are multiplied by tensors of ones, numbered -1, -2 and so on.
    """
    entries: int
    """The total size of the intermediate products for one row, which measures the plan's cost."""


def plan(
    conditions: Iterable[Term],
    weighted: Sequence[Variable],
    observed: Sequence[Variable] = (),
    hidden: Sequence[Variable] = (),
    piece_entries: int | None = None,
) -> Plan:
    """How to count the assignments to the weighted and hidden variables that meet the conditions.

    Each row brings weights for the weighted variables, and values for the observed ones.
    Raises a TooLargeError if that would take more than limits.ROW_ENTRIES, or too large tables.
    """
    known, weights = set(cells(observed)), cells(weighted)
    tables = factorise(conditions, known, piece_entries)
    factors = [table for table in tables if not known.issuperset(table.cells)]
    scopes: list[Scope] = [[cell] for cell in weights]
    scopes += [[cell for cell in factor.cells if cell not in known] for factor in factors]
    order, entries = elimination_order([*scopes, *([cell] for cell in cells(hidden))])
    facts = [table for table in tables if known.issuperset(table.cells)]
    steps, unpaired = _steps(scopes, len(weights), order)
    return Plan(weighted, observed, factors, facts, steps, unpaired, entries)


def _steps(given: Sequence[Scope], weights: int, order: Sequence[Cell]) -> tuple[list[Step], list[Cell]]:
    """For each cell in turn, multiply the tensors that have it, smallest first, and sum it out in the last product."""
    scopes, varying = dict(enumerate(given)), set(range(weights))
    rank = {cell: index for index, cell in enumerate(order)}
    buckets: dict[Cell | None, list[int]] = defaultdict(list)
    for number, scope in scopes.items():
        buckets[min(scope, key=rank.__getitem__)].append(number)
    steps: list[Step] = []
    unpaired: list[Cell] = []
    for cell in order:
        while len(buckets[cell]) < 2:
            unpaired.append(cell)
            scopes[-len(unpaired)] = [cell]
            buckets[cell].append(-len(unpaired))
        left, *others = sorted(buckets[cell], key=lambda number: combinations(scopes[number]))
        for right in others:
            letters = dict(zip(dict.fromkeys([*scopes[right], *scopes[left]]), ascii_uppercase, strict=False))
            result = len(given) + len(steps)
            scopes[result] = [axis for axis in letters if axis is not cell or right != others[-1]]
            axes = {tensor: "".join(letters[axis] for axis in scopes[tensor]) + "r" for tensor in (left, right, result)}
            backward = [
                (tensor, other, f"{axes[result]},{axes[other]}->{axes[tensor]}")
                for tensor, other in [(left, right), (right, left)]
                if tensor in varying
            ]
            forward = f"{axes[left]},{axes[right]}->{axes[result]}"
            steps.append(Step(left, right, result, forward, tuple(range(len(scopes[result]))), backward))
            varying.update([result] if backward else [])
            left = result
        buckets[min(scopes[left], key=rank.__getitem__, default=None)].append(left)
    return steps, unpaired


def elimination_order(scopes: Sequence[Scope]) -> tuple[list[Cell], int]:
    """An elimination order that always takes the cell with the smallest product, and the products' total size."""
    neighbours: dict[Cell, set[Cell]] = {}
    for scope in scopes:
        for cell in scope:
            neighbours.setdefault(cell, set()).update(scope)
    listed = list(neighbours)
    place = {cell: index for index, cell in enumerate(listed)}
    queue = sorted((combinations(neighbours[cell]), place[cell]) for cell in listed)
    order, entries = [], 0
    while queue:
        size, index = heapq.heappop(queue)
        cell = listed[index]
        if cell not in neighbours or size != combinations(neighbours[cell]):
            continue
        order.append(cell)
        entries += size
        if entries > limits.ROW_ENTRIES:
            raise TooLargeError(f"counting would take more than {limits.ROW_ENTRIES:,} entries for each row")
        joined = neighbours.pop(cell) - {cell}
        for other in joined:
            neighbours[other] = (neighbours[other] | joined) - {cell}
            heapq.heappush(queue, (combinations(neighbours[other]), place[other]))
    return order, entries

"""The LTNtorch side of `benchmarks.logic_speed`, and the formulas, tensors and timing that both sides share.

A formula is a tree of tuples, from which each side builds its own form. LTNtorch gets its truth values ready made,
so it pays for no predicate. It runs twice: as documented, and with its bare operators, which skip its checks and its
handling of variables.
"""

import json
import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from statistics import median
from typing import Any

import torch
from torch import Tensor

Formula = tuple[Any, ...]
"""(connective, *operands), ("exists", body), or ("is", tensor, columns, offset)."""

Evaluate = Callable[[dict[str, Tensor]], Tensor]
"""Gives how far each row breaks each rule, summed over positions, in shape (rows, rules)."""

WORDS, UNITS, TAGS = 30, 16, 22


@dataclass(frozen=True)
class Workload:
    formulas: list[Formula]
    shapes: dict[str, tuple[int, ...]]
    batches: tuple[int, int]

    def tensors(self, rows: int) -> dict[str, Tensor]:
        seeded = torch.Generator().manual_seed(0)
        drawn = {name: torch.rand(rows, *shape, generator=seeded) for name, shape in self.shapes.items()}
        peaked = {name: (9 * drawn[name]).softmax(-1) for name in drawn.keys() & {"tag", "attention"}}
        return {name: tensor.requires_grad_() for name, tensor in (drawn | peaked).items()}


def atom(tensor: str, *columns: int, offset: int = 0) -> Formula:
    return "is", tensor, columns, offset


def nested(draw: random.Random, depth: int) -> Formula:
    if not depth:
        unit = atom("unit", draw.randrange(UNITS))
        return ("not", unit) if draw.random() < 0.3 else unit
    return draw.choice(["and", "or", "->"]), nested(draw, depth - 1), nested(draw, depth - 1)


def workloads() -> dict[str, Workload]:
    a, b, c, d, e = (atom("unit", number) for number in range(5))
    draw, aligned = random.Random(0), ("and", atom("related"), atom("attention"))
    return {
        "one formula": Workload(
            [("->", ("and", ("or", ("not", a), b), ("or", c, d)), e)], {"unit": (5,)}, (64, 65_536)
        ),
        "20 nested formulas": Workload(
            [("->", nested(draw, 2), atom("unit", UNITS + number % 4)) for number in range(20)],
            {"unit": (UNITS + 4,)},
            (64, 65_536),
        ),
        "11 rules on tag transitions": Workload(
            [("->", atom("tag", 2 * kind + 1, offset=1), atom("tag", 2 * kind, 2 * kind + 1)) for kind in range(11)],
            {"tag": (WORDS, TAGS)},
            (16, 1_024),
        ),
        "attention, with exists": Workload(
            [("->", atom("content"), ("exists", aligned))],
            {"content": (WORDS,), "related": (WORDS, WORDS), "attention": (WORDS, WORDS)},
            (16, 1_024),
        ),
    }


def measured(evaluate: Evaluate, tensors: dict[str, Tensor]) -> dict[str, Any]:
    """Median CPU seconds for a pass forward and back on one thread, and some of the values and gradients."""
    torch.set_num_threads(1)
    took: list[float] = []
    while len(took) < 9 or sum(took) < 0.5:
        start = time.thread_time()
        broken = evaluate(tensors)
        gradients = torch.autograd.grad(broken.sum(), list(tensors.values()))
        took.append(time.thread_time() - start)
    sample = torch.cat([broken[:16].flatten(), *(gradient[:2].flatten() for gradient in gradients)])
    return {"seconds": median(took), "sample": sample.tolist()}


def ltn_evaluator(formulas: list[Formula], bare: bool) -> Evaluate:
    import ltn
    from ltn import fuzzy_ops

    operators = {
        "not": fuzzy_ops.NotStandard(),
        "and": fuzzy_ops.AndLuk(),
        "or": fuzzy_ops.OrLuk(),
        "->": fuzzy_ops.ImpliesLuk(),
    }
    connectives = {word: ltn.Connective(operator) for word, operator in operators.items()}

    def connect(word: str, *operands: Tensor) -> Tensor:
        if bare:
            return operators[word](*operands)
        return connectives[word](*(ltn.LTNObject(each, list("rij"[: each.ndim])) for each in operands)).value

    def evaluate(tensors: dict[str, Tensor]) -> Tensor:
        columns = {name: tensors[name].unbind(-1) for name in tensors.keys() & {"unit", "tag"}}

        def value(formula: Formula) -> Tensor:
            match formula:
                case "is", "tag", numbers, offset:
                    return reduce(torch.add, (columns["tag"][n] for n in numbers))[:, offset : offset + WORDS - 1]
                case "is", name, numbers, _:
                    return columns[name][numbers[0]] if numbers else tensors[name].view_as(tensors[name])
                case "exists", body:
                    # LTNtorch has no Łukasiewicz quantifier, so this one costs it only the arithmetic.
                    return value(body).sum(-1).clamp(max=1)
            return connect(formula[0], *map(value, formula[1:]))

        truths = torch.stack([value(formula) for formula in formulas], dim=1)
        return 1 - truths if truths.ndim == 2 else truths.shape[2] - truths.sum(2)

    return evaluate


if __name__ == "__main__":
    found = {
        f"{title}, {rows:,} rows": [measured(ltn_evaluator(own.formulas, bare), own.tensors(rows)) for bare in (0, 1)]
        for title, own in workloads().items()
        for rows in own.batches
    }
    print(json.dumps(found))

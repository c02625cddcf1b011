"""Compiled formulas, forward and backward, beside the same ones in LTNtorch. Values and gradients must agree."""

from pathlib import Path

import torch

from benchmarks import logic_peer
from benchmarks.harness import options, run_peer
from benchmarks.logic_peer import TAGS, Evaluate, Formula, Workload, measured, workloads
from lnt.data.classes import Classes
from lnt.rules.logic.network import LogicNetwork
from lnt.rules.logic.planning import compile_rules
from lnt.rules.logic.vocabulary import Layer


def spelled(formula: Formula) -> str:
    match formula:
        case "is", "unit", (number,), _:
            return f"u{number}"
        case "is", "tag", numbers, offset:
            return f"tag[i+{offset}] in {numbers}"
        case "is", name, _, _:
            return f"{name}[i]" if name == "content" else f"{name}[i, j]"
        case "exists", body:
            return f"(exists j: {spelled(body)})"
        case "not", operand:
            return f"(not {spelled(operand)})"
    word, left, right = formula
    return f"({spelled(left)} {word} {spelled(right)})"


def layer(name: str, shape: tuple[int, ...]) -> Layer:
    if name == "unit":
        return Layer(name, units=tuple(f"u{number}" for number in range(shape[0])))
    return (
        Layer(name, ("word",), Classes(map(str, range(TAGS)))) if name == "tag" else Layer(name, ("word",) * len(shape))
    )


def evaluator(workload: Workload) -> Evaluate:
    start = "" if "unit" in workload.shapes else "forall i: "
    rules = {str(number): start + spelled(formula) for number, formula in enumerate(workload.formulas)}
    network = LogicNetwork(
        compile_rules(rules, [layer(*named) for named in workload.shapes.items()], unpadded=["word"])
    )
    return lambda tensors: network.start().total("broken", tensors)


def main() -> None:
    peers = run_peer(options(__doc__).parse_args().peers, Path(logic_peer.__file__))
    for title, workload in workloads().items():
        for rows in workload.batches:
            ours, case = measured(evaluator(workload), workload.tensors(rows)), f"{title}, {rows:,} rows"
            print(f"{case}: {1e3 * ours['seconds']:.3f} ms")
            for name, theirs in zip(("LTNtorch", "its bare operators"), peers[case], strict=True):
                torch.testing.assert_close(ours["sample"], theirs["sample"], atol=1e-4, rtol=0)
                print(f"  {name}: {1e3 * theirs['seconds']:.3f} ms, {theirs['seconds'] / ours['seconds']:.1f}x")


if __name__ == "__main__":
    main()

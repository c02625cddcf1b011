"""The KLay side of `benchmarks.solver_speed`, and the way of timing that both sides share.

KLay gets the smallest circuit for the sum of two digits, built by hand, and runs in each of its settings.
"""

import json
import sys
import time
from collections.abc import Callable
from itertools import product
from statistics import median

import torch
from torch import Tensor

Loss = Callable[[Tensor, Tensor, Tensor], Tensor]


def sums(rows: int, width: int, random: torch.Generator) -> tuple[Tensor, Tensor, Tensor]:
    """Random logits for two digits, and random totals."""
    a, b = (torch.randn(rows, width, generator=random, requires_grad=True) for _ in "ab")
    return a, b, torch.randint(10, (2, rows), generator=random).sum(dim=0)


def rows_a_second(loss: Loss, *batch: Tensor, calls: int = 300) -> float:
    """Forward and backward, on one thread."""
    torch.set_num_threads(1)
    took = []
    for _ in range(calls):
        start = time.thread_time()
        torch.autograd.grad(loss(*batch).sum(), batch[:2])
        took.append(time.thread_time() - start)
    return len(batch[0]) / median(took)


def klay_loss(semiring: str, compiled: bool) -> Loss:
    import klay

    circuit = klay.Circuit()
    for total in range(19):
        pairs = [(a + 1, total - a + 11) for a in range(10) if 0 <= total - a <= 9]
        circuit.set_root(circuit.or_node([circuit.and_node(list(map(circuit.literal_node, pair))) for pair in pairs]))
    module = circuit.to_torch_module(semiring, compile=compiled)

    def loss(a: Tensor, b: Tensor, total: Tensor) -> Tensor:
        weights = torch.cat([own.log_softmax(1) if semiring == "log" else own.softmax(1) for own in (a, b)], dim=1)
        # The circuit has no negative literal, so KLay is spared working out their weights.
        counts = module(weights, weights.detach()).gather(1, total[:, None])[:, 0]
        return -(counts if semiring == "log" else counts.log())

    return loss


if __name__ == "__main__":
    batch, found = sums(int(sys.argv[1]), 10, torch.Generator().manual_seed(0)), {}
    for semiring, compiled in product(("log", "real"), [False, True] if sys.argv[2] == "True" else [False]):
        loss = klay_loss(semiring, compiled)
        name = f"{semiring} semiring{', torch.compile' * compiled}"
        found[name] = {"speed": rows_a_second(loss, *batch), "loss": loss(*batch).mean().item()}
    print(json.dumps(found))

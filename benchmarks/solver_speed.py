"""The solver layer alone, forward and backward, beside KLay (`klaycircuits`) and a fresh z3 call for each row."""

import math
import time
from pathlib import Path

import torch
import z3

from benchmarks import solver_peer
from benchmarks.harness import options, run_peer
from benchmarks.solver_peer import Loss, rows_a_second, sums
from lnt import SolverLayer, Theory
from tests.theories import ADDITION, long_addition

_BATCH = 64
"""What training takes for two digits."""


def loss_of(layer: SolverLayer) -> Loss:
    return lambda a, b, total: layer.loss({"a": a, "b": b}, {"total": total})


def fresh_z3(bits: list[bool], total: int) -> None:
    """One new solver and one check, whose core is not even minimised."""
    solver, names = z3.Solver(), [z3.Bool(f"z{place}") for place in range(8)]
    a, b = (z3.Sum([z3.If(bit, 8 >> place, 0) for place, bit in enumerate(own)]) for own in (names[:4], names[4:]))
    solver.add(a <= 9, b <= 9, a + b == total)
    if solver.check(*(name if bit else z3.Not(name) for name, bit in zip(names, bits, strict=True))) == z3.unsat:
        solver.unsat_core()


def against_klay(peers: str, compiled: bool) -> None:
    loss = loss_of(SolverLayer(Theory(**ADDITION), "exact"))
    for rows in (_BATCH, 256, 4_096):
        batch = sums(rows, 10, torch.Generator().manual_seed(0))
        theirs, ours = run_peer(peers, Path(solver_peer.__file__), rows, compiled), rows_a_second(loss, *batch)
        print(f"exact, batches of {rows}: {ours:,.0f} rows a second")
        for name, found in theirs.items():
            assert math.isclose(found["loss"], loss(*batch).mean().item(), rel_tol=1e-4)
            print(f"  KLay, {name}: {found['speed']:,.0f}, {ours / found['speed']:.1f}x")


def against_z3(rows: int) -> None:
    """From an empty cache, on random readings, which repeat less than those of a network that is learning."""
    random, layer = torch.Generator().manual_seed(0), SolverLayer(Theory(**ADDITION), "unsat_core")
    batches, loss = [sums(_BATCH, 4, random) for _ in range(rows // _BATCH)], loss_of(layer)
    start = time.process_time()
    for batch in batches:
        torch.autograd.grad(loss(*batch).sum(), batch[:2])
    ours, cache = len(batches) * _BATCH / (time.process_time() - start), layer.solver.core_bits.cache_info()
    a, b, totals = sums(500, 4, random)
    start = time.process_time()
    for bits, total in zip((torch.cat([a, b], dim=1) > 0).tolist(), totals.tolist(), strict=True):
        fresh_z3(bits, total)
    theirs = len(totals) / (time.process_time() - start)
    print(f"unsat_core, {rows:,} rows: {ours:,.0f} a second, {cache.hits / (cache.hits + cache.misses):.1%} remembered")
    print(f"  a fresh z3 call: {theirs:,.0f}, {ours / theirs:.0f}x")


def by_digits() -> None:
    for digits in (1, 2, 4, 8, 15, 30, 60):
        a, b = (torch.randn(_BATCH, digits, 10, requires_grad=True) for _ in "ab")
        total = torch.nn.functional.pad(torch.randint(10, (_BATCH, digits)), (0, 1))
        speed = rows_a_second(loss_of(SolverLayer(Theory(**long_addition(digits)))), a, b, total, calls=30)
        print(f"exact, two numbers of {digits} digits: {1e6 / speed:.1f} us a row, {1e6 / speed / digits:.1f} a digit")


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--rows", type=int, default=240_000, help="for unsat_core; as many as training on MNIST takes")
    parser.add_argument("--compile", action="store_true", help="also run KLay under torch.compile, which takes minutes")
    asked = parser.parse_args()
    against_klay(asked.peers, asked.compile)
    against_z3(asked.rows)
    by_digits()


if __name__ == "__main__":
    main()

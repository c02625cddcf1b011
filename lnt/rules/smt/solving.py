"""Solving a theory with z3: the outputs for given inputs, and the inputs to blame for wrong outputs.

The theory is asserted once. Each query only adds assumptions, so what z3 learns speeds up later queries. The most
frequent calls use z3's C interface, since its Python wrappers take longer than solving does.
"""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from textwrap import shorten
from typing import Any

import z3

from lnt.errors import InputError
from lnt.rules.smt.encoding import Bits, Code, Encoding, Literals
from lnt.rules.theories.theory import Theory
from lnt.rules.theories.variables import cells
from lnt.spec.solver_layer import SOLVER_SECONDS

CACHE_BYTES = 32 << 20
"""The approximate size of each of a solver's four caches."""
_ENTRY_BYTES, _BIT_BYTES = 300, 40
_MOST_QUOTED, _QUOTED_LENGTH = 5, 120


class SolverTimeoutError(InputError):
    """The solver did not answer within its time limit."""


@dataclass(frozen=True)
class Solution:
    outputs: dict[str, Any]
    """Zeros where the theory has no outputs for the inputs."""
    satisfiable: bool


@dataclass(frozen=True)
class Check:
    satisfiable: bool
    core: tuple[str, ...] = ()
    """A minimal set of input cells that cannot all be right. It is empty if no inputs at all give the outputs."""


class Solver:
    """Answers queries about a theory, each within `seconds`, and caches them. Use it from one thread at a time.

    Raises an InputError if nothing satisfies the theory.
    """

    def __init__(self, theory: Theory, seconds: float = SOLVER_SECONDS) -> None:
        self.theory, self.seconds = theory, seconds
        self.inputs, self.outputs = Code(theory.inputs), Code(theory.outputs)
        encoding = Encoding(theory, partial(self._check_deadline, time.monotonic() + seconds))
        self._context = encoding.context
        self._input_literals, self._output_literals = map(encoding.literals, (theory.inputs, theory.outputs))
        self._z3 = z3.SolverFor("QF_FD", ctx=self._context)
        self._z3.set(timeout=self._milliseconds, ctrl_c=False)
        self._assertions = [*encoding.domains, *encoding.constraints]
        self._z3.add(self._assertions)
        if not self._satisfiable([]):
            raise self._contradiction(encoding)
        entry = _ENTRY_BYTES + _BIT_BYTES * (len(self._input_literals) + len(self._output_literals))
        cached = lru_cache(maxsize=CACHE_BYTES // entry)
        self.solve_bits = cached(self._solve_bits)
        self.core_bits = cached(self._core_bits)
        self._conflict = cached(self._find_conflict)
        self.repair_bits = cached(self._repair_bits)

    def __reduce__(self) -> tuple[Any, ...]:
        """z3's state cannot be copied, so the copy of a network gets a new solver."""
        return Solver, (self.theory, self.seconds)

    def solve(self, inputs: Mapping[str, Any]) -> Solution:
        """The outputs for some inputs. Of several possible answers it is the smallest, cell by cell."""
        found = self.solve_bits(self.inputs.of(inputs))
        return Solution(self.outputs.named(self.outputs.decode([found])[0]), satisfiable=found is not None)

    def check(self, inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> Check:
        """Whether the inputs and outputs agree with the theory, and if not, which inputs are to blame."""
        core = self._core(self.inputs.of(inputs), self.outputs.of(outputs), self.inputs.places)
        return Check(core is None, tuple(cells(self.theory.inputs)[index].name for index in core or ()))

    def can_give(self, outputs: Mapping[str, Any]) -> bool:
        """Whether any inputs at all give these outputs."""
        return self._conflict(tuple(_handles(self._output_literals, self.outputs.of(outputs)))) is None

    def _solve_bits(self, inputs: Bits) -> Bits | None:
        deadline = time.monotonic() + self.seconds
        assumed = _handles(self._input_literals, inputs)
        if not self._satisfiable(assumed):
            return None
        # Which solution z3 finds first depends on earlier queries, so the smallest is taken to make it repeatable.
        model, found = self._z3.model(), bytearray()
        for zero, one in self._output_literals:
            self._check_deadline(deadline)
            bit = z3.is_true(model.eval(one))
            if bit and self._satisfiable([*assumed, zero.ast.value]):
                model, bit = self._z3.model(), False
            assumed.append((one if bit else zero).ast.value)
            found.append(bit)
        return bytes(found)

    def _core_bits(self, inputs: Bits, outputs: Bits) -> tuple[int, ...] | None:
        """The indices of a minimal set of input bits that rules out the outputs, or None if inputs and outputs agree.

        High bits are preferred to low ones, since "too large" is a more useful training signal than "odd".
        """
        core = self._core(inputs, outputs, [[place] for place in self.inputs.lowest_first])
        return core and tuple(self.inputs.lowest_first[index] for index in core)

    def _core(self, inputs: Bits, outputs: Bits, groups: Sequence[Sequence[int]]) -> tuple[int, ...] | None:
        """A minimal set of groups of input bits that conflicts with the outputs, or None if there is no conflict.

        Each group is dropped in turn, and put back if the conflict disappears without it.
        """
        deadline = time.monotonic() + self.seconds
        fixed, read = _handles(self._output_literals, outputs), _handles(self._input_literals, inputs)
        pending = [[read[place] for place in group] for group in groups]

        def conflict(among: Iterable[int]) -> frozenset[int] | None:
            self._check_deadline(deadline)
            return self._conflict((*fixed, *(handle for group in among for handle in pending[group])))

        known = conflict(range(len(groups)))
        if known is None:
            return None
        kept: list[int] = []
        for group, handles in enumerate(pending):
            # A group that is not part of the known conflict can be dropped without a query.
            if not known.isdisjoint(handles):
                other = conflict([*kept, *range(group + 1, len(groups))])
                if other is None:
                    kept.append(group)
                else:
                    known = other
        return tuple(kept)

    def _find_conflict(self, assumed: tuple[int, ...]) -> frozenset[int] | None:
        """Some of the assumptions that cannot hold together, or None if all can."""
        if self._satisfiable(assumed):
            return None
        core, context = self._z3.unsat_core(), self._context.ref()
        return frozenset(z3.Z3_ast_vector_get(context, core.vector, index).value for index in range(len(core)))

    def _repair_bits(self, inputs: Bits, outputs: Bits, costs: tuple[int, ...]) -> tuple[int, ...]:
        """The indices of the input bits that are cheapest to flip to get the outputs, which must be reachable."""
        optimiser, read = self._optimiser, _assuming(self._input_literals, inputs)
        with optimiser:
            optimiser.add(_assuming(self._output_literals, outputs))
            for literal, cost in zip(read, costs, strict=True):
                optimiser.add_soft(literal, cost)
            if optimiser.check() != z3.sat:
                raise self._timeout()
            model = optimiser.model()
        return tuple(place for place, literal in enumerate(read) if z3.is_false(model.eval(literal, True)))

    @cached_property
    def _optimiser(self) -> z3.Optimize:
        optimiser = z3.Optimize(ctx=self._context)
        optimiser.set(timeout=self._milliseconds, ctrl_c=False, enable_sat=False)
        optimiser.add(self._assertions)
        return optimiser

    def _satisfiable(self, assumed: Sequence[int]) -> bool:
        array = (z3.Ast * len(assumed))(*assumed)
        answer = z3.Z3_solver_check_assumptions(self._context.ref(), self._z3.solver, len(assumed), array)
        if answer == z3.Z3_L_UNDEF:
            raise self._timeout()
        return answer == z3.Z3_L_TRUE

    def _check_deadline(self, deadline: float) -> None:
        if time.monotonic() > deadline:
            raise self._timeout()

    def _contradiction(self, encoding: Encoding) -> InputError:
        solver = z3.SolverFor("QF_FD", ctx=self._context)
        solver.set("timeout", self._milliseconds, "ctrl_c", False, "core.minimize", True)
        solver.add(encoding.domains)
        for index, constraint in enumerate(encoding.constraints):
            solver.assert_and_track(constraint, str(index))
        blamed = sorted(int(str(name)) for name in solver.unsat_core()) if solver.check() == z3.unsat else []
        # Formulas are quoted, because their numbers here need not be those of the user's lines or rules.
        quoted = [repr(shorten(self.theory.formulas[index], _QUOTED_LENGTH)) for index in blamed[-_MOST_QUOTED:]]
        if unquoted := len(blamed) - len(quoted):
            quoted.append(f"{unquoted} more")
        which = " together with ".join(quoted) or "the constraints"
        return InputError(
            f"the theory is unsatisfiable: no values within the domains meet {which}; correct that or widen a domain",
            ("constraints", *blamed[-1:]),
        )

    @property
    def _milliseconds(self) -> int:
        return max(1, round(1_000 * self.seconds))

    def _timeout(self) -> SolverTimeoutError:
        return SolverTimeoutError(
            f"the solver found no answer in {self.seconds:g} s; simplify the theory or raise solver_seconds"
        )


def _assuming(literals: Sequence[Literals], bits: Bits) -> list[z3.BoolRef]:
    return [pair[bit] for pair, bit in zip(literals, bits, strict=True)]


def _handles(literals: Sequence[Literals], bits: Bits) -> list[int]:
    """The addresses by which z3's C interface knows the assumptions."""
    return [literal.ast.value for literal in _assuming(literals, bits)]

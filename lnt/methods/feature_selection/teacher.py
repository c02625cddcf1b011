"""The teacher over subsets of columns: t(S) is proportional to p(S) * q(S)**strength.

The selector p is a product of independent *switches*: one for each column, then one for each group. A column is
selected when its own switch and its group's are on. KL(t || p) depends on t only through the marginals of the
switches, and those are the gradient of a weighted count.
"""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from lnt.methods.feature_selection.compiled_rules import Clause, CompiledRules, excess
from lnt.methods.feature_selection.mean_field import mean_field_tilts
from lnt.methods.feature_selection.totals import shift_to_total, total_log_weights
from lnt.rules.counting.counter import Counter
from lnt.rules.counting.elimination import plan
from lnt.rules.counting.factors import TooLargeError
from lnt.rules.theories.terms import Term, apply, cells_of, constant, evaluate
from lnt.rules.theories.variables import Variable

ENTRIES = 1_000_000
ENTRIES_PER_ROW = 20_000
"""The most table entries that exact counting may use, for one shared selection and for a selection per row."""

_ENTRIES_AT_ONCE = 4_000_000
_MEAN_FIELD_ROUNDS = 4
_MOST_HALVINGS = 20


class Teacher:
    """With a `size`, p is conditioned on selecting exactly that many columns."""

    def __init__(
        self, compiled: CompiledRules, groups: Sequence[Sequence[int]] = (), size: int = 0, entries: int = ENTRIES
    ) -> None:
        self._compiled, self._groups, self._size, self._entries = compiled, groups, size, entries
        # max(0, total - limit) = total - limit + max(0, limit - total): a penalty on every column, and a clause
        # that needs no total above the limit.
        clauses = [Clause(rule, excess(constant(limit), compiled.total)) for rule, limit in compiled.budgets]
        self._penalties = torch.zeros(len(compiled.rules), compiled.width, dtype=torch.float64)
        for rule, _ in compiled.budgets:
            self._penalties[rule] += 1
        for clause in compiled.clauses:
            cell, *others = cells_of(clause.violation)
            if others or cell is compiled.total:
                clauses.append(clause)
            else:
                off, on = evaluate(clause.violation, {cell: np.arange(2)}).tolist()
                self._penalties[clause.rule, compiled.columns[cell]] += on - off
        self._count, self.approximated = _split_by_countability(compiled, clauses, groups, size, entries)

    @cached_property
    def without_groups(self) -> "Teacher":
        """The teacher of the same rules whose switches are just the columns."""
        return Teacher(self._compiled, (), self._size, self._entries) if self._groups else self

    def marginals(self, logits: Tensor, strengths: Tensor) -> Tensor:
        """The probability that each switch is on. `logits` has shape (rows, switches) and `strengths` (rows, rules)."""
        step = max(_ENTRIES_AT_ONCE // self._count.entries, 1)
        parts = zip(logits.detach().cpu().double().split(step), strengths.cpu().double().split(step), strict=True)
        return torch.cat([self._marginals(*part) for part in parts]).to(logits)

    def gradient(self, logits: Tensor, strengths: Tensor) -> Tensor:
        """The gradient of KL(t || p) with respect to the logits, with the teacher held fixed."""
        selector = self.marginals(logits, torch.zeros_like(strengths)) if self._size else logits.sigmoid()
        return selector - self.marginals(logits, strengths)

    def _marginals(self, logits: Tensor, strengths: Tensor) -> Tensor:
        penalties = strengths @ self._penalties
        switches, columns = self._count.marginals(logits, -penalties, strengths)
        tilts, random = torch.zeros_like(penalties), np.random.default_rng(0)
        for done in range(_MEAN_FIELD_ROUNDS if self.approximated else 0):
            found = mean_field_tilts(self._compiled, self.approximated, columns.T.numpy(), strengths.T.numpy(), random)
            tilts += (torch.from_numpy(found.T) - tilts) * 2 / (done + 3)
            switches, columns = self._count.marginals(logits, tilts - penalties, strengths)
        return switches


def _split_by_countability(
    compiled: CompiledRules, clauses: list[Clause], groups: Sequence[Sequence[int]], size: int, entries: int
) -> tuple["_WeightedCount", list[Clause]]:
    """An exact count of as many clauses as fit in `entries`, narrowest first, and the clauses that are left."""

    def breadth(clause: Clause) -> int:
        return sum(compiled.width if cell is compiled.total else 1 for cell in cells_of(clause.violation))

    def too_many(kept: int) -> bool:
        try:
            return count(kept).entries > entries
        except TooLargeError:
            return True

    clauses = sorted(clauses, key=breadth)
    count = cache(lambda kept: _WeightedCount(compiled, clauses[:kept], groups, size))
    kept = len(clauses)
    if kept and too_many(kept):
        kept = bisect_left(range(1, kept), True, key=too_many)
    return count(kept), clauses[kept:]


class _WeightedCount:
    """The sum of p * q**strength over all subsets.

    Only the columns that a clause or a group ties to others enter the count. The rest matter through their total.
    """

    def __init__(
        self, compiled: CompiledRules, clauses: list[Clause], groups: Sequence[Sequence[int]], size: int
    ) -> None:
        self._clauses, self._size, total, width = clauses, size, compiled.total, compiled.width
        read = cells_of(*(clause.violation for clause in clauses))
        variables = {variable.cells[0]: variable for variable in compiled.theory.hidden}
        tied = {compiled.columns[cell]: variables[cell] for cell in read if cell is not total}
        self._members = [column for group in groups for column in group]
        for column in self._members:
            tied.setdefault(column, Variable("selected", 0, 1))
        self._tied, self._free = list(tied), torch.as_tensor(np.setdiff1d(np.arange(width), list(tied)))
        weighted = list(tied.values())
        conditions: list[Term] = []

        self._switched = [*self._members, *range(width, width + len(groups))]
        switches = {at: Variable("switch", 0, 1) for at in self._switched}
        weighted += switches.values()
        for at, group in enumerate(groups, start=width):
            for column in group:
                both = apply("and", switches[column].cells[0], switches[at].cells[0])
                conditions.append(apply("==", tied[column].cells[0], both))

        for clause in clauses:
            weighted.append(Variable("violation", 0, clause.violation.high))
            conditions.append(apply("==", weighted[-1].cells[0], clause.violation))

        counts = bool(size) or total in read
        self._largest = min(total.high, len(self._free)) if counts else 0
        if counts:
            addends = [variable.cells[0] for variable in tied.values()]
            if self._largest:
                weighted.append(Variable("free", 0, self._largest))
                addends.append(weighted[-1].cells[0])
            conditions.append(apply("==", total, apply("min", constant(total.high), apply("+", *addends))))
            conditions += [apply("==", total, constant(size))] if size else []
        planned = plan(conditions, weighted, hidden=[variables[total]] * counts)
        self._counter = Counter(planned) if weighted else None
        self.entries = planned.entries + width * (self._largest + 1)

    def marginals(self, logits: Tensor, tilts: Tensor, strengths: Tensor) -> tuple[Tensor, Tensor]:
        """The marginals of the switches and of the columns, where selecting a column adds its tilt to log q."""
        for _ in range(_MOST_HALVINGS):
            shifted = logits + shift_to_total(logits + tilts, self._size) if self._size else logits
            leaves = [shifted.detach().requires_grad_(), tilts.detach().requires_grad_()]
            with torch.enable_grad():
                log_count = self._log_count(leaves[0], leaves[1], strengths)
            if log_count.isfinite().all():
                break
            # If rules are so strong that the count underflows, half their strength gives nearly the same marginals.
            scale = torch.where(log_count.isfinite(), 1, 0.5)[:, None]
            tilts, strengths = tilts * scale, strengths * scale
        switches, columns = torch.autograd.grad(log_count.sum(), leaves)
        return switches + shifted.sigmoid(), columns

    def _log_count(self, logits: Tensor, tilts: Tensor, strengths: Tensor) -> Tensor:
        switches = logsigmoid(torch.stack([-logits, logits], dim=2))
        ungrouped = switches[:, : tilts.shape[1]].index_fill(1, torch.tensor(self._members, dtype=torch.int64), 0)
        columns = ungrouped + torch.stack([torch.zeros_like(tilts), tilts], dim=2)
        log_weights = [*columns[:, self._tied].unbind(1), *switches[:, self._switched].unbind(1)]
        log_weights += [-strengths[:, [rule]] * torch.arange(violation.high + 1) for rule, violation in self._clauses]
        free = columns.index_select(1, self._free)
        if self._largest:
            log_weights.append(total_log_weights(free, self._largest))
        log_count = 0 if self._largest else free.logsumexp(dim=2).sum(dim=1)
        if self._counter:
            # The counter gives a share of the product of the variables' total weights.
            log_total = sum(weights.logsumexp(dim=1) for weights in log_weights)
            log_count += log_total - self._counter.negative_log_probability(log_weights)
        return torch.as_tensor(log_count)

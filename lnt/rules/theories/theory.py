"""A theory: variables, and the constraints that tie its outputs to its inputs."""

from collections.abc import Mapping, Sequence

from lnt import limits
from lnt.errors import InputError, located
from lnt.rules.parsing import parse
from lnt.rules.theories.grounding import Grounder
from lnt.rules.theories.terms import Term
from lnt.rules.theories.variables import Variable


class Theory:
    """Each group of variables maps names to domains such as `bool`, `0..9` or `1..9[9, 9]`.

    Hidden variables are neither seen nor labeled. Raises an InputError that names the part at fault.
    """

    def __init__(
        self,
        inputs: Mapping[str, str],
        outputs: Mapping[str, str],
        constraints: Sequence[str],
        hidden: Mapping[str, str] = {},
    ) -> None:
        self.variables: dict[str, Variable] = {}
        self.inputs = self._declare("inputs", inputs)
        self.hidden = self._declare("hidden", hidden)
        self.outputs = self._declare("outputs", outputs)
        if not (self.inputs and self.outputs):
            raise InputError("a theory needs at least one input and one output")
        if sum(variable.cell_count for variable in self.variables.values()) > limits.THEORY_CELLS:
            raise InputError(f"the variables have more than {limits.THEORY_CELLS:,} cells in all; use smaller arrays")
        if (
            sum(variable.cell_count * variable.size for variable in (*self.inputs, *self.outputs))
            > limits.THEORY_VALUES
        ):
            raise InputError(
                f"the inputs and outputs take more than {limits.THEORY_VALUES:,} values in all; split them into digits"
            )
        grounder = Grounder(self.variables.values())
        self.formulas = list(constraints)
        self.constraints: list[Term] = []
        for index, text in enumerate(constraints):
            with located("constraints", index, subject=f"constraint {index + 1}"):
                self.constraints.append(grounder.ground(parse(text)))

    @property
    def symbol_count(self) -> int:
        """How many cells the inputs have."""
        return sum(variable.cell_count for variable in self.inputs)

    def _declare(self, group: str, domains: Mapping[str, str]) -> list[Variable]:
        for name, domain in domains.items():
            with located(group, name, subject=f"variable {name!r}"):
                if name in self.variables:
                    raise InputError("it is declared twice; keep it in one of inputs, hidden and outputs")
                self.variables[name] = Variable.declared(name, domain)
        return [self.variables[name] for name in domains]

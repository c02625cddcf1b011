"""A model as an ONNX graph, with as much of its preprocessing inside as ONNX can express."""

import json
from collections.abc import Sequence
from itertools import count, filterfalse
from typing import Any
from warnings import warn

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper
from scipy import sparse

from lnt.data.categories import KnownCategories
from lnt.data.features.encoders import DAY, FARTHEST, Cycles, Folded, OneHot, Scaled, Steps, floats
from lnt.data.features.featurizer import Encoder
from lnt.errors import InputError
from lnt.evaluation.decisions import DecisionRule, cost_matrix
from lnt.evaluation.thresholds import SUREST, TIE_BREAK, ThresholdRule, log_odds
from lnt.models.classifier import Model
from lnt.models.conditions import VALUE, Conditions
from lnt.models.multi_label import MultiLabelModel
from lnt.models.network import NetworkModel
from lnt.rules import syntax
from lnt.rules.counting.best import BestAssignment
from lnt.rules.parsing import parse

_OPSETS = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 2)]
_LABEL_OUTPUTS: dict[type[Model], str] = {NetworkModel: "label", MultiLabelModel: "labels"}
_INSIDE = (Scaled, Steps, Folded, Cycles, OneHot)
_OPERATORS = {
    "+": "Add", "-": "Sub", "*": "Mul", "/": "Div",
    "<": "Less", "<=": "LessOrEqual", ">": "Greater", ">=": "GreaterOrEqual",
}  # fmt: skip
_CELLS = {
    "number": (TensorProto.DOUBLE, "A number, or NaN if it is missing."),
    "date": (TensorProto.DOUBLE, "Microseconds since 1970 in UTC, or NaN if it is missing."),
    "category": (TensorProto.STRING, "The category with no space round it, or the empty string if it is missing."),
}


def to_onnx(model: Model) -> bytes:
    """The contents of an .onnx file. It has an input for each column, and the outputs `label` and `probabilities`.

    A model of several labels a row has `labels` in place of `label`, which is true or false for each class.
    ONNX cannot split text as lnt does, so the graph takes the features of a text column from `onnx_inputs`.
    """
    if not isinstance(model, NetworkModel) or type(model) not in _LABEL_OUTPUTS:
        raise InputError("only a classifier of table rows that has no per-row selector can be exported to ONNX")
    inputs = _input_names(model)
    graph = _Graph(taken=inputs)
    blocks = [
        _encode(graph, name, encoder, model) for name, encoder in zip(inputs, model.featurizer.encoders, strict=True)
    ]
    if model.conditions:
        blocks += _conditions(graph, model.conditions, inputs, model)
    values = graph.add("Concat", *blocks, axis=1)
    for depth, layer in enumerate(model.layers):
        values = graph.add("Tanh", values) if depth else values
        values = graph.add("Gemm", values, layer.weight, layer.bias, transB=1)
    rule = model.decision_rule
    outputs = [
        _several_labels(graph, values, rule) if isinstance(rule, ThresholdRule) else _one_label(graph, values, model),
        helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, ["rows", len(model.classes)]),
    ]
    exported = helper.make_model_gen_version(
        helper.make_graph(graph.nodes, "lnt", list(graph.inputs.values()), outputs, graph.constants),
        opset_imports=_OPSETS,
        producer_name="lnt",
        doc_string=_statement(model),
    )
    helper.set_model_props(exported, {"classes": json.dumps(model.classes)})
    return exported.SerializeToString()


def onnx_inputs(model: NetworkModel, rows: Any) -> dict[str, NDArray[Any]]:
    """What to feed the graph for these rows, which may be as untidy as `model.predict` allows."""
    frame, feed = model.input_check().read(rows, model.columns, model.featurizer.notation), {}
    for name, encoder in zip(_input_names(model), model.featurizer.encoders, strict=True):
        column = frame[encoder.column]
        if isinstance(encoder, OneHot):
            feed[name] = column.fill_null("").to_numpy()
        elif isinstance(encoder, _INSIDE):
            feed[name] = floats(column)
        else:
            matrix: Any = encoder.encode(column)
            feed[name] = (matrix.toarray() if sparse.issparse(matrix) else matrix).astype(np.float32)
    if model.conditions and not model.conditions.are_arithmetic:
        feed[_conditions_input(model)] = model.conditions.encode(frame)
    return feed


def _conditions_input(model: NetworkModel) -> str:
    return next(filterfalse(set(model.columns).__contains__, ("conditions" + "_" * extra for extra in count())))


def _input_names(model: Model) -> list[str]:
    """For each encoder, the input that it reads: its column, or else its own features, as in `note:3`."""
    outputs = _LABEL_OUTPUTS.get(type(model)), "probabilities"
    taken, names = {*outputs, *model.columns}, []
    for position, encoder in enumerate(model.featurizer.encoders):
        name = encoder.column if isinstance(encoder, _INSIDE) else f"{encoder.column}:{position}"
        if name != encoder.column or name in outputs:
            while name in taken:
                name += "_"
        names.append(name)
    return names


def _statement(model: Model) -> str:
    outside = dict.fromkeys(encoder.column for encoder in model.featurizer.encoders if not isinstance(encoder, _INSIDE))
    if not outside:
        return "All preprocessing is inside the graph."
    statement = (
        f"ONNX cannot express the text features of {', '.join(map(repr, outside))}, so they are inputs of the graph. "
        "Compute them with lnt.export.onnx_inputs."
    )
    warn(statement, stacklevel=3)
    return statement


class _Graph:
    def __init__(self, taken: Sequence[str]) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.inputs: dict[str, ValueInfoProto] = {}
        self._names = filterfalse(set(taken).__contains__, (f"_{number}" for number in count()))

    def take(self, name: str, type: int, description: str, *width: int) -> str:
        self.inputs[name] = helper.make_tensor_value_info(name, type, ["rows", *width], description)
        return name

    def add(self, operator: str, *operands: Any, output: str | None = None, **attributes: Any) -> str:
        """Append a node, and return the name of its result. An operand that is no name becomes a constant."""
        names = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
        output = output or next(self._names)
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, value: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), next(self._names)))
        return self.constants[-1].name


def _one_label(graph: _Graph, logits: str, model: Model) -> ValueInfoProto:
    probabilities = graph.add("Softmax", logits, axis=1, output="probabilities")
    graph.add("Gather", np.array(model.classes, object), _choose(graph, probabilities, model), output="label")
    return helper.make_tensor_value_info("label", TensorProto.STRING, ["rows"])


def _several_labels(graph: _Graph, logits: str, rule: ThresholdRule) -> ValueInfoProto:
    """The steps of `choose_labels`."""
    # The Sigmoid of onnxruntime rounds small probabilities to 0, and the hard rules need their log-odds.
    log_probs = graph.add("Neg", graph.add("Softplus", graph.add("Neg", logits)))
    probabilities = graph.add("Exp", log_probs, output="probabilities")
    labels = graph.add("GreaterOrEqual", probabilities, rule.thresholds)
    if rule.hard_formulas:
        bounded = graph.add("Clip", graph.add("Cast", probabilities, to=TensorProto.DOUBLE), SUREST, 1 - SUREST)
        odds = graph.add("Div", bounded, graph.add("Sub", 1.0, bounded))
        margins = graph.add("Sub", graph.add("Log", odds), log_odds(rule.thresholds))
        margins = graph.add("Add", margins, graph.add("Where", labels, TIE_BREAK, -TIE_BREAK))
        labels = _best_assignment(graph, margins, rule.hard_rules.best, len(rule.classes))
    graph.add("Identity", labels, output="labels")
    return helper.make_tensor_value_info("labels", TensorProto.BOOL, ["rows", len(rule.classes)])


def _best_assignment(graph: _Graph, scores: str, best: BestAssignment, classes: int) -> str:
    """The steps of `BestAssignment`, with the rows on the first axis."""

    def column(values: str, position: int) -> str:
        return graph.add("Gather", values, [position], axis=1)

    zeros = graph.add("Mul", column(scores, 0), 0.0)
    best_totals: list[str] = []
    best_values: list[str] = []
    for choice in best.choices:
        score = graph.add("Unsqueeze", zeros if choice.scored is None else column(scores, choice.scored), [2])
        is_one = np.arange(len(choice.penalties))[:, None] == 1
        totals = graph.add("Add", choice.penalties, graph.add("Mul", score, is_one.astype(np.float64)))
        for step, positions in choice.earlier:
            totals = graph.add("Add", totals, graph.add("Gather", best_totals[step], positions, axis=1))
        best_totals.append(graph.add("ReduceMax", totals, axes=[1], keepdims=0))
        best_values.append(graph.add("ArgMax", totals, axis=1, keepdims=0))
    values, chosen = dict[int, str](), dict[int | None, str]()
    for step, choice in reversed(list(enumerate(best.choices))):
        position = graph.add("Cast", zeros, to=TensorProto.INT64)
        for later, by in choice.later:
            position = graph.add("Add", position, graph.add("Mul", values[later], by))
        values[step] = graph.add("GatherElements", best_values[step], position, axis=1)
        chosen[choice.scored] = graph.add("Greater", values[step], 0)
    columns = (chosen.get(code) or graph.add("GreaterOrEqual", column(scores, code), 0.0) for code in range(classes))
    return graph.add("Concat", *columns, axis=1)


def _choose(graph: _Graph, probabilities: str, model: Model) -> str:
    """The position of the class that the model's decision rule chooses for each row."""
    values, rule = probabilities, model.decision_rule
    assert isinstance(rule, DecisionRule)
    if rule.decision and rule.decision.costs:
        values = graph.add("MatMul", probabilities, -cost_matrix(rule.decision, model.classes))
    elif rule.decision:
        # The positive class gets a value above all probabilities if it reaches the threshold, and else one below them.
        reaches = graph.add("GreaterOrEqual", probabilities, np.float32(rule.decision.threshold))
        extremes = graph.add("Where", reaches, np.float32(2), np.float32(-1))
        values = graph.add("Where", np.array(model.classes) == rule.decision.positive_class, extremes, probabilities)
    elif rule.class_weights:
        values = graph.add("Mul", probabilities, np.array(rule.class_weights, np.float32))
    return graph.add("ArgMax", values, axis=1, keepdims=0)


def _encode(graph: _Graph, name: str, encoder: Encoder, model: Model) -> str:
    """The encoder's features, in shape (rows, width)."""
    if not isinstance(encoder, _INSIDE):
        return graph.take(name, TensorProto.FLOAT, "Features from lnt.export.onnx_inputs.", encoder.width)
    column = graph.add("Unsqueeze", graph.take(name, *_CELLS[model.columns[encoder.column]]), [1])
    match encoder:
        case Scaled():
            return _scaled(graph, column, encoder)
        case Steps():
            return _steps(graph, column, encoder)
        case Folded():
            return _scaled(graph, graph.add("Abs", graph.add("Sub", column, encoder.centre)), encoder.distance)
        case Cycles():
            return _cycles(graph, column, encoder)
        case OneHot():
            return _one_hot(graph, column, encoder, model.training.statistics.categories.get(encoder.column))


def _conditions(graph: _Graph, conditions: Conditions, inputs: Sequence[str], model: NetworkModel) -> list[str]:
    """The features of the conditions. A comparison with NaN is false, so a missing cell gives 0 as it does in lnt."""
    if not conditions.are_arithmetic:
        description = "Features from lnt.export.onnx_inputs."
        return [graph.take(_conditions_input(model), TensorProto.FLOAT, description, len(conditions))]
    input_of = {encoder.column: name for name, encoder in zip(inputs, model.featurizer.encoders, strict=True)}

    def value(node: syntax.Node) -> Any:
        if isinstance(node, syntax.Name):
            return graph.add("Unsqueeze", input_of[node.name], [1])
        if isinstance(node, syntax.Number):
            return float(node.value)
        assert isinstance(node, syntax.Arithmetic | syntax.Compare)
        result = graph.add(_OPERATORS[node.operator], value(node.left), value(node.right))
        if isinstance(node, syntax.Compare):
            return graph.add("Where", result, np.float32(VALUE), np.float32(0))
        return graph.add("Where", graph.add("IsInf", result), np.nan, result)

    return [value(parse(formula)) for formula in conditions.stated if isinstance(formula, str)]


def _scaled(graph: _Graph, column: str, encoder: Scaled) -> str:
    missing = graph.add("IsNaN", column)
    scores = graph.add("Div", graph.add("Sub", column, encoder.mean), encoder.deviation or np.inf)
    bounded = graph.add("Clip", scores, -FARTHEST, FARTHEST)
    parts = [graph.add("Where", missing, 0.0, bounded), missing][: encoder.width]
    return graph.add("Concat", *(graph.add("Cast", part, to=TensorProto.FLOAT) for part in parts), axis=1)


def _steps(graph: _Graph, column: str, encoder: Steps) -> str:
    passed = graph.add("Greater", column, np.array(encoder.thresholds))
    return graph.add("Where", passed, np.float32(0.5), np.float32(-0.5))


def _cycles(graph: _Graph, column: str, encoder: Cycles) -> str:
    # Not every runtime has a 64-bit cosine, and only the part of a turn survives in 32 bits.
    turns = graph.add("Mod", graph.add("Div", column, DAY * np.array(encoder.days)), 1.0, fmod=1)
    angles = graph.add("Cast", graph.add("Mul", turns, 2 * np.pi), to=TensorProto.FLOAT)
    circle = graph.add("Concat", graph.add("Sin", angles), graph.add("Cos", angles), axis=1)
    return graph.add("Where", graph.add("IsNaN", column), np.float32(0), circle)


def _one_hot(graph: _Graph, column: str, encoder: OneHot, known: KnownCategories | None) -> str:
    """ONNX has no portable way to fold case or spacing, so the table lists the usual other spellings of each value."""
    exact = encoder.places
    others = known.usual_spellings() if known else {}
    spellings = {other: exact[value] for other, value in others.items() if value in exact} | exact
    table: dict[str, Any] = {"keys_strings": list(spellings), "values_int64s": list(spellings.values())}
    places = graph.add("LabelEncoder", column, domain="ai.onnx.ml", default_int64=-1, **table)
    return graph.add("Cast", graph.add("Equal", places, np.arange(encoder.width)), to=TensorProto.FLOAT)

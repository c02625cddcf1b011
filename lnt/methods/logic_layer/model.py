"""Trained logic-layer models and their files. The rules stay active at prediction."""

from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import Annotated, Any, Literal, Self, TypeVar

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray
from pydantic import BaseModel, Field, field_validator
from torch import nn

from lnt import limits
from lnt.data.classes import Classes
from lnt.data.features.featurizer import Featurizer
from lnt.data.schema import Schema
from lnt.data.words import Words, read_words
from lnt.errors import InputError
from lnt.evaluation.decisions import DecisionRule
from lnt.evaluation.predictions import Codes
from lnt.methods.logic_layer.checking import check_length
from lnt.methods.logic_layer.encoded_frame import EncodedFrame
from lnt.methods.logic_layer.explaining import LogicExplainer
from lnt.methods.logic_layer.layer_rules import LayerRules
from lnt.methods.logic_layer.lexicon import Lexicon
from lnt.methods.logic_layer.networks import network_inputs, new_network
from lnt.models.archive import Archive, Manifest, damaged
from lnt.models.classifier import Classifier, TableClassifier
from lnt.models.conditions import columns_read
from lnt.models.explanation.explainer import Explainer, Source
from lnt.models.explanation.shapley import Floats
from lnt.models.network import Linear
from lnt.rules.logic.network import LogicNetwork
from lnt.spec.data import ColumnProfile, ColumnType, Profile
from lnt.spec.logic_layer import WordPredicate
from lnt.training.devices import single_threaded

T = TypeVar("T")


class StoredRule(BaseModel):
    formula: str = Field(max_length=3 * limits.RULE_LENGTH)
    rho: float = Field(ge=0, le=1e30)


class LogicManifest(Manifest):
    kind: Literal["logic_layer", "tagger"]
    label: str
    classes: list[str] = Field(min_length=2)
    types: dict[str, ColumnType]
    """The columns that the network or the rules read."""
    switches: dict[str, list[str]]
    """The values of the columns that have few, since a rule may use a yes-or-no column as a condition."""
    file_columns: list[str]
    """The columns of a tagger's training file, in order."""
    encoder: Annotated[Featurizer | Lexicon, Field(union_mode="left_to_right")]
    hidden_dim: int = Field(ge=1, le=limits.HIDDEN_DIM)
    rules: dict[str, StoredRule] = Field(max_length=limits.RULES)
    decodes: bool = False
    """Whether rules on neighbouring tags act when a sentence is decoded. Before format 3 they changed the logits."""
    predicates: dict[str, WordPredicate] = Field({}, max_length=limits.RULES)
    features: list[str] = Field([], max_length=limits.MODEL_CONDITIONS)
    """The conditions from the rules that a tagger's network reads."""

    @field_validator("classes")
    @classmethod
    def _classes_differ(cls, classes: list[str]) -> list[str]:
        if len(Classes(classes)) < len(classes):
            raise ValueError("a class appears twice")
        return classes

    def rule_schema(self) -> Schema:
        """The part of the training table's schema that is needed to compile the rules."""
        columns = {
            name: ColumnProfile(name=name, type=type, missing=0, distinct=0) for name, type in self.types.items()
        }
        for name in columns.keys() & self.switches:
            columns[name].values = dict.fromkeys(self.switches[name], 1)
        return Schema(self.label, Classes(self.classes), self.types, [], {"dataset": Profile(rows=0, columns=columns)})


class NetworkWithRules(Classifier):
    """`rho` gives each rule's strength."""

    def __init__(self, manifest: LogicManifest, network: nn.Module) -> None:
        self.classes, self.rho = manifest.classes, {name: rule.rho for name, rule in manifest.rules.items()}
        self._manifest, self._network = manifest, network
        formulas = {name: rule.formula for name, rule in manifest.rules.items()}
        self._rules = LayerRules(
            formulas,
            manifest.rule_schema(),
            tagging=manifest.kind == "tagger",
            decodes=manifest.decodes,
            predicates=manifest.predicates,
            features=manifest.features,
        )
        self._circuit = LogicNetwork(self._rules.plan)

    @property
    def columns(self) -> Mapping[str, ColumnType]:
        """The columns that the network or the rules read. Any others are ignored."""
        return self._manifest.types

    def _run(self, frame: pl.DataFrame, sentences: NDArray[np.int64] | None) -> tuple[NDArray[np.float32], Codes]:
        """Each row's probabilities, and its class in the likeliest answer as a whole."""
        if frame.is_empty():
            return np.empty((0, len(self.classes)), np.float32), np.empty(0, np.int64)
        with single_threaded():
            encoded = EncodedFrame(frame, sentences, self._rules, self._circuit)
            inputs = network_inputs(self._manifest.encoder, frame, encoded.rule_features, encoded.device)
            examples, rho = encoded.examples(np.arange(frame.height)), torch.tensor(list(self.rho.values()))
            logits = encoded.logits(self._network, inputs, examples, rho)
            return encoded.log_probs(examples, logits, rho).exp().numpy(), encoded.classes(examples, logits, rho)

    def to_archive(self) -> Archive:
        return Archive.of(self._manifest, {name: tensor.numpy() for name, tensor in self._network.state_dict().items()})

    @classmethod
    def from_archive(cls, archive: Archive) -> Self:
        manifest = archive.manifest(LogicManifest)
        encoder = manifest.encoder
        if isinstance(encoder, Lexicon):
            fits = manifest.kind == "tagger" and encoder.columns <= manifest.types.keys()
        else:
            fits = manifest.kind == "logic_layer" and encoder.types.items() <= manifest.types.items()
        if not fits:
            raise damaged("its encoder does not fit its columns")
        with torch.device("meta"):
            network = new_network(encoder, manifest.hidden_dim, len(manifest.classes), len(manifest.features))
        weights = {name: torch.tensor(array, dtype=torch.float32) for name, array in archive.arrays.items()}
        try:
            network.load_state_dict(weights, assign=True)
            return cls(manifest, network)
        except (RuntimeError, InputError) as error:
            raise damaged(str(error).splitlines()[-1].strip()[:200]) from None


class LogicModel(NetworkWithRules, TableClassifier):
    """A classifier of table rows."""

    def __init__(self, manifest: LogicManifest, network: nn.Module) -> None:
        super().__init__(manifest, network)
        assert isinstance(manifest.encoder, Featurizer)
        self.featurizer = manifest.encoder

    def _probabilities_of(self, frame: pl.DataFrame) -> NDArray[np.float32]:
        return self._run(frame, None)[0]

    def _explainer(self) -> Explainer:
        weights = {name: tensor.numpy() for name, tensor in self._network.state_dict().items()}
        output = Linear(weights["output.weight"], weights["output.bias"])
        return LogicExplainer(
            self.featurizer,
            weights["weight"][0].T,
            weights["bias"],
            lambda hidden: output(np.maximum(hidden, 0)),
            self.training.average_features,
            rules=[
                Source("rule", name, sorted(columns_read(rule.formula, []) & self.columns.keys()))
                for name, rule in self._manifest.rules.items()
            ],
            rho=np.array(list(self.rho.values()), np.float32),
            logits_on=self._logits_on,
        )

    def _logits_on(self, frame: pl.DataFrame) -> Callable[[Floats], Floats]:
        encoded = EncodedFrame(frame, None, self._rules, self._circuit)
        inputs = network_inputs(self.featurizer, frame, encoded.rule_features, encoded.device)
        examples = encoded.examples(np.arange(frame.height))

        def logits(rho: Floats) -> Floats:
            with single_threaded():
                return encoded.logits(self._network, inputs, examples, torch.tensor(rho)).numpy()

        return logits


class Tagger(NetworkWithRules):
    """A row is a sentence, as plain text or with a list in each column, or else one word."""

    def predict_proba(self, rows: Any) -> NDArray[np.float32]:
        """Shape (words, tags)."""
        return self._tag(self._read(rows))[0]

    def predict(self, rows: Any) -> list[Any]:
        """The tag of each word, in a list for each row that is a sentence."""
        words = self._read(rows)
        _, tags = self._tag(words)
        return tags if words.lengths is None else _split(tags, words.lengths)

    def predictions(self, rows: Any) -> list[Any]:
        words = self._read(rows)
        probabilities, tags = self._tag(words)
        answers = self._answers(probabilities, words.empty)
        if words.lengths is None:
            return [answer | {"label": tag} for answer, tag in zip(answers, tags, strict=True)]
        by_word: dict[str, list[Any]] = {"words": words.frame[self._words].to_list()} if words.from_text else {}
        by_word |= {"label": tags, "probabilities": [answer["probabilities"] for answer in answers]}
        by_sentence = (_split(items, words.lengths) for items in by_word.values())
        return [dict(zip(by_word, sentence, strict=True)) for sentence in zip(*by_sentence, strict=True)]

    @property
    def _words(self) -> str:
        assert isinstance(self._manifest.encoder, Lexicon)
        return self._manifest.encoder.words

    def _read(self, rows: Any) -> Words:
        return read_words(rows, self.columns, self._manifest.file_columns, self._manifest.label, self._words)

    def _tag(self, words: Words) -> tuple[NDArray[np.float32], list[str | None]]:
        check_length(self._rules.plan, np.bincount(words.sentences).max(initial=0).item())
        probabilities, codes = self._run(words.frame, words.sentences)
        if self.decision_rule != DecisionRule():
            return probabilities, self._labels(probabilities, words.empty)
        tags = np.array(self.classes, object)[codes]
        tags[words.empty] = None
        return probabilities, tags.tolist()


def _split(items: Sequence[T], lengths: Sequence[int]) -> list[list[T]]:
    remaining = iter(items)
    return [list(islice(remaining, length)) for length in lengths]

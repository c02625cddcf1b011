"""The spec files and tables that `width` works on, in three sizes."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import generated

# Shorter training leaves more of a call to its interface.
_BRIEF = {"epochs": 5}
_FIXED = {"teacher": "fixed", "epochs": 10}


@dataclass(frozen=True)
class Inputs:
    """`scale` is the share of the large size. At 0, every table has a few dozen rows, and training takes one epoch."""

    folder: Path
    scale: float

    def rows(self, large: int) -> int:
        return max(round(large * self.scale), 40)

    def table(self, rows: int, rules: int = 50, **fields: Any) -> Path:
        return self._labeled(generated.table(2 * self.rows(rows), rules), fields)

    def texts(self, rows: int, **fields: Any) -> Path:
        return self._labeled(generated.texts(2 * self.rows(rows)), fields)

    def _labeled(self, sample: generated.Sample, fields: dict[str, Any]) -> Path:
        half = sample.frame.height // 2
        sample.with_labels(300).head(half).write_csv(self.folder / "train.csv")
        sample.frame.tail(min(half, 2_000)).write_csv(self.folder / "test.csv")
        return self._spec({"data": {"dataset": "train.csv", "test": "test.csv"}, "rules": sample.rules} | fields)

    def _spec(self, spec: dict[str, Any]) -> Path:
        settings = spec.get("hyperparameters", {}) | ({} if self.scale else {"epochs": 1})
        (path := self.folder / "spec.json").write_text(json.dumps(spec | {"seeds": [0], "hyperparameters": settings}))
        return path

    def auto_table(self) -> Path:
        return self.table(8_000, hyperparameters=_BRIEF)

    def auto_texts(self) -> Path:
        return self.texts(1_500, hyperparameters=_BRIEF)

    def fixed_table(self) -> Path:
        return self.table(10_000, hyperparameters=_FIXED)

    def fixed_texts(self) -> Path:
        return self.texts(1_500, hyperparameters=_FIXED)

    def diagnostics(self) -> Path:
        return self.table(2_000, rules=10, hyperparameters=_FIXED, diagnostics=["ablation", "sensitivity"])

    def feature_selection(self) -> Path:
        rules = [{"formula": "selected(n0) <-> selected(n1)"}, {"formula": "count(selected) <= 12"}]
        fields = {"kind": "feature_selection", "rules": rules, "hyperparameters": _BRIEF}
        return self._labeled(generated.table(2 * self.rows(20_000)), fields)

    def logic_table(self) -> Path:
        return self.table(20_000, rules=3, kind="logic_layer", hyperparameters=_BRIEF)

    def logic_conll(self) -> Path:
        sentences = generated.sentences(2 * self.rows(150)).split("\n\n")
        for name, own in (("train.conll", sentences[::2]), ("test.conll", sentences[1::2])):
            (self.folder / name).write_text("\n\n".join(own))
        data = {"dataset": "train.conll", "test": "test.conll", "columns": ["word", "kind", "label"]}
        return self._spec({
            "kind": "logic_layer",
            "data": data | {"ignore": ["kind"]},
            "rules": [{"formula": "forall t: kind[t] == 'NN' -> label[t] in ('B-NP', 'I-NP')"}],
            "hyperparameters": _BRIEF,
        })  # fmt: skip

    def solver_layer(self) -> Path:
        arrays = generated.sums(2 * self.rows(4_000))
        for name, start in (("train.npz", 0), ("test.npz", 1)):
            np.savez(self.folder / name, **{variable: values[start::2] for variable, values in arrays.items()})
        variables = {"inputs": {"a": "0..9", "b": "0..9"}, "outputs": {"total": "0..18"}}
        return self._spec({
            "kind": "solver_layer",
            "data": {"dataset": "train.npz", "test": "test.npz"},
            "theory": variables | {"constraints": ["total == a + b"]},
            "hyperparameters": _BRIEF | {"restarts": 0},
        })  # fmt: skip

"""The five rule sets on the toy task: with each teacher, and with 16 labels and no validation set."""

from lnt.experiment.runner import run_experiments
from lnt.spec.experiment import EXPERIMENT
from lnt.spec.rules import builtin_rule_sets

SETTINGS = {
    "fixed, 10 seeds": {"hyperparameters": {"teacher": "fixed"}, "seeds": range(10)},
    "auto, 20 seeds": {"seeds": range(20)},
    "auto, 16 labels, 20 seeds": {"data": {"labeled": 16, "validation": 0}, "seeds": range(20)},
}


def main() -> None:
    rule_sets = builtin_rule_sets()
    for title, settings in SETTINGS.items():
        results = run_experiments([EXPERIMENT.validate_python(settings | {"rules": r}) for r in rule_sets.values()], {})
        figures = [f"{name} {one.metrics.model_accuracy:.2%}" for name, one in zip(rule_sets, results, strict=True)]
        print(f"{title}: baseline {results[0].metrics.baseline_accuracy:.2%},", ", ".join(figures), flush=True)


if __name__ == "__main__":
    main()

"""Ten labels and five rules, one of them wrong, on the Wisconsin breast cancer table that scikit-learn ships.

The data is by Wolberg, Street and Mangasarian, from the UCI Machine Learning Repository. The rules are for
illustration only: malignant nuclei tend to be large and irregular.
"""

import polars as pl
from sklearn.datasets import load_breast_cancer

import lnt

RULES = [
    {"name": "large", "when": "`worst radius` > 17", "then": "malignant"},
    {"name": "small", "when": "`worst radius` < 14", "then": "benign"},
    {"name": "irregular", "when": "`worst concave points` > 0.15", "then": "malignant"},
    {"name": "regular", "when": "`mean concavity` < 0.05", "then": "benign"},
    {"name": "mistaken", "when": "`mean area` < 600", "then": "malignant"},
]

cancer = load_breast_cancer()
table = pl.DataFrame(cancer.data, schema=cancer.feature_names.tolist())
table = table.with_columns(label=cancer.target_names[cancer.target]).sample(fraction=1, shuffle=True, seed=0)
training = table[:350].with_columns(pl.when(pl.int_range(350) < 10).then("label"))

result = lnt.run({"data": {"dataset": training, "test": table[350:]}, "rules": RULES})

metrics = result.metrics
print(f"With rules {metrics.model_accuracy:.1%}, without {metrics.baseline_accuracy:.1%}.", metrics.verdict.summary)
for rule in metrics.rules:
    print(f"{rule.name:10} coverage {rule.coverage:4.0%}  learned weight {rule.learned_weight:.2f} ", *rule.flags)
print("First test rows:", result.model.predict(table[350:353]))

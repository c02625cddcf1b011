"""Choose a handful of the 30 measurements in scikit-learn's breast cancer table, from 150 labels and what is known."""

from sklearn.datasets import load_breast_cancer

import lnt

source = load_breast_cancer()
columns = {name.replace(" ", "_"): values for name, values in zip(source.feature_names, source.data.T, strict=True)}
columns["label"] = source.target_names[source.target]
train, test = ({name: values[rows] for name, values in columns.items()} for rows in (slice(300, 450), slice(450, None)))

result = lnt.run({
    "kind": "feature_selection",
    "data": {"dataset": train, "test": test},
    "groups": {"size": ["worst_radius", "worst_perimeter", "worst_area"]},
    "rules": [
        {"name": "one size is enough", "formula": "redundant(size)"},
        {"name": "dents matter", "formula": "prefer(worst_concave_points)"},
        {"name": "larger is worse", "formula": "increasing(worst_radius, 'malignant')"},
        {"name": "budget", "formula": "count(selected) <= 5"},
    ],
})  # fmt: skip

metrics = result.metrics
for feature in metrics.features:
    if feature.selected:
        print(f"{feature.name}: selected by {feature.stability:.0%} of seeds")
print(f"Accuracy: {metrics.model_accuracy:.1%}, and {metrics.all_columns_accuracy:.1%} with all columns.")
print(metrics.verdict.summary, *metrics.warnings, sep="\n")

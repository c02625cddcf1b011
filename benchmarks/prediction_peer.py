"""The scikit-learn side of `benchmarks.prediction`. Run as a script, it saves the pipeline as an MLflow model."""

import json
import sys
import warnings

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def fitted_pipeline(table: pd.DataFrame, types: dict[str, str]) -> Pipeline:
    """The same features and the same two tanh layers as lnt's model. Its accuracy is beside the point."""
    named = {wanted: [name for name in types if types[name] == wanted] for wanted in ("number", "category", "text")}
    common = {"min_df": 2, "max_features": 20_000, "sublinear_tf": True}
    words = TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\w+|[^\w\s]", **common)
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), **common)
    features = make_column_transformer(
        (StandardScaler(), named["number"]),
        (OneHotEncoder(handle_unknown="ignore"), named["category"]),
        *((vectorizer, name) for name in named["text"] for vectorizer in (words, letters)),
    )
    network = MLPClassifier((32, 32), activation="tanh", max_iter=2, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return make_pipeline(features, network).fit(table[list(types)], table["label"])


def read_table(path: object) -> pd.DataFrame:
    return pd.read_csv(path, keep_default_na=False)


if __name__ == "__main__":
    import mlflow.sklearn

    table, types, folder = sys.argv[1:]
    pipeline = fitted_pipeline(read_table(table), json.loads(types))
    mlflow.sklearn.save_model(
        pipeline, folder, pyfunc_predict_fn="predict_proba", pip_requirements=[], serialization_format="cloudpickle"
    )
    print(json.dumps(mlflow.__version__))

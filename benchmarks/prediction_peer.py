"""The scikit-learn side of `benchmarks.prediction`. Run as a script, it saves the pipeline as an MLflow model."""

import json
import logging
import sys
import warnings

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler


class Embedder:
    """Loads the encoder once in each process."""

    def __init__(self, name: str) -> None:
        self.name, self.model = name, None

    def __call__(self, texts: pd.Series) -> np.ndarray:
        if self.model is None:
            from sentence_transformers import SentenceTransformer

            self.model = SentenceTransformer(self.name, device="cpu")
        return self.model.encode(texts.tolist(), normalize_embeddings=True, show_progress_bar=False)

    def __reduce__(self) -> tuple:
        return Embedder, (self.name,)


def fitted_pipeline(table: pd.DataFrame, types: dict[str, str], hidden: list[int], encoder: str | None) -> Pipeline:
    """The same features and the same layers as lnt's model. Its accuracy is beside the point."""
    named = {wanted: [name for name in types if types[name] == wanted] for wanted in ("number", "category", "text")}
    common = {"min_df": 2, "max_features": 20_000, "sublinear_tf": True}
    words = TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\w+|[^\w\s]", **common)
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), **common)
    vectorizers = [words, letters, *([FunctionTransformer(Embedder(encoder))] if encoder else [])]
    features = make_column_transformer(
        (StandardScaler(), named["number"]),
        (OneHotEncoder(handle_unknown="ignore"), named["category"]),
        *((vectorizer, name) for name in named["text"] for vectorizer in vectorizers),
    )
    network = MLPClassifier(tuple(hidden), activation="tanh", max_iter=2, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return make_pipeline(features, network).fit(table[list(types)], table["label"])


def read_table(path: object) -> pd.DataFrame:
    return pd.read_csv(path, keep_default_na=False)


if __name__ == "__main__":
    import mlflow.sklearn

    logging.getLogger("mlflow").setLevel(logging.ERROR)
    table, shape, folder = sys.argv[1:]
    pipeline = fitted_pipeline(read_table(table), **json.loads(shape))
    mlflow.sklearn.save_model(
        pipeline, folder, pyfunc_predict_fn="predict_proba", pip_requirements=[], serialization_format="cloudpickle"
    )
    print(pipeline[-1].n_features_in_)

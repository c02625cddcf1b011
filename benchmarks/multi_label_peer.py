"""One-against-the-rest logistic regressions, with and without the rules' votes. It runs in the peers' environment.

python multi_label_peer.py TASK.npz

The file holds `texts` or `numbers`, `votes` and 0/1 `labels` for the pool's rows and then the test rows, `pool_size`,
and the labeled rows of each draw as `labeled_COUNT`. It prints the mean test macro-F1 of each peer at each count.
"""

import json
import sys
from itertools import product

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

task = np.load(sys.argv[1])
size, labels = int(task["pool_size"]), task["labels"]


def text_views(texts):
    from sentence_transformers import SentenceTransformer

    shared = {"min_df": 2, "sublinear_tf": True, "max_features": 20_000}
    words, letters = {"ngram_range": (1, 2)}, {"analyzer": "char_wb", "ngram_range": (2, 4)}
    counts = [TfidfVectorizer(**kind, **shared).fit(texts[:size]).transform(texts) for kind in (words, letters)]
    encoder = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
    return {"n-grams": sparse.hstack(counts), "MiniLM": encoder.encode(texts, normalize_embeddings=True)}


def macro_f1(features, labeled, strength, weights):
    predicted = np.zeros_like(labels[size:])
    for column, of_class in enumerate(labels[labeled].T):
        if len(set(of_class)) > 1:
            model = LogisticRegression(C=strength, class_weight=weights).fit(features[labeled], of_class)
            predicted[:, column] = model.predict(features[size:])
    return 100 * f1_score(labels[size:], predicted, average="macro", zero_division=0)


if "texts" in task:
    views = text_views(task["texts"].tolist())
else:
    numbers = task["numbers"]
    views = {"columns": (numbers - numbers[:size].mean(axis=0)) / numbers[:size].std(axis=0)}
found = {}
for (view, x), votes, strength, weights in product(views.items(), (0, 0.3, 1), (1, 10), (None, "balanced")):
    features = sparse.hstack([sparse.csr_array(x), votes * sparse.csr_array(task["votes"])]).tocsr()
    name = f"{view}{f' and votes times {votes}' * bool(votes)}, C={strength}{', balanced' * bool(weights)}"
    for key in (key for key in task if key.startswith("labeled_")):
        scores = [macro_f1(features, labeled, strength, weights) for labeled in task[key]]
        found.setdefault(key.removeprefix("labeled_"), {})[name] = np.mean(scores)
print(json.dumps(found))

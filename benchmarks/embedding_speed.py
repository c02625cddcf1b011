"""CPU time to embed texts on one thread, beside sentence-transformers with the same model and its default settings.

lnt starts with an empty cache, and its time includes writing to it. Neither time includes loading the model.
"""

import json
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import options, run_peer
from lnt.data.features.embeddings import embed
from lnt.settings import DEFAULT_ENCODERS

ENCODER = DEFAULT_ENCODERS[0]


def compare(peers: str, name: str, texts: list[str], scratch: Path) -> None:
    os.environ["LNT_HOME"] = str(scratch)
    texts_file, vectors_file = scratch / "texts.json", scratch / "vectors.npy"
    texts_file.write_text(json.dumps(texts))
    theirs = float(run_peer(peers, Path(__file__).with_name("embedding_peer.py"), ENCODER, texts_file, vectors_file))
    embed(ENCODER, texts[:1])
    start = time.process_time()
    vectors = embed(ENCODER, texts)
    ours = time.process_time() - start
    cosine = (vectors * np.load(vectors_file)).sum(axis=1).mean()
    print(
        f"{name}: lnt {len(texts) / ours:.0f} texts a second, sentence-transformers {len(texts) / theirs:.0f}, "
        f"{theirs / ours:.1f}x, mean cosine {cosine:.3f}",
        flush=True,
    )


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--tasks", nargs="+", default=["trec", "youtube", "agnews", "imdb"])
    parser.add_argument("--texts", type=int, default=800)
    given = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", TOKENIZERS_PARALLELISM="false")
    for task in given.tasks:
        column = pl.read_csv(given.shared / "data/suite" / task / "pool.csv", infer_schema=False)["text"]
        texts = column.drop_nulls().unique(maintain_order=True).head(given.texts).to_list()
        with tempfile.TemporaryDirectory() as scratch:
            compare(given.peers, task, texts, Path(scratch))


if __name__ == "__main__":
    main()

"""The peers' script with sentence embeddings as its features. It runs in the peers' environment.

python peers_on_embeddings.py PEERS_SCRIPT ENCODER TASK_FOLDER DRAWS SHARE_OF_RULES_FLIPPED
"""

import runpy
import sys
from functools import cache

from sentence_transformers import SentenceTransformer
from sklearn.preprocessing import FunctionTransformer

script, encoder, *arguments = sys.argv[1:]
embed = cache(SentenceTransformer(encoder).encode)
main = runpy.run_path(script)["main"]
main.__globals__["featurizer"] = lambda _: FunctionTransformer(lambda rows: embed(tuple(rows["text"])))
main(*arguments)

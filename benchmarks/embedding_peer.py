"""The CPU seconds that sentence-transformers takes on one thread. It runs in the peers' environment.

python embedding_peer.py ENCODER TEXTS.json VECTORS.npy
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import torch
from sentence_transformers import SentenceTransformer

name, texts_file, vectors_file = sys.argv[1:]
torch.set_num_threads(1)
model, texts = SentenceTransformer(name, device="cpu"), json.loads(Path(texts_file).read_text())
model.encode(texts[:32])
start = time.process_time()
vectors = model.encode(texts, normalize_embeddings=True)
print(time.process_time() - start)
np.save(vectors_file, vectors)

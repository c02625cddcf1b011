"""LassoNet's cross-validated path with its defaults, on an .npz file of `x`, `y`, `test_x` and `test_y`."""

import json
import sys
import time

import numpy as np
import torch
from lassonet import LassoNetClassifierCV

torch.set_num_threads(1)
data = np.load(sys.argv[1])
mean, deviation = data["x"].mean(axis=0), data["x"].std(axis=0)
start, cpu_start = time.perf_counter(), time.process_time()
model = LassoNetClassifierCV(verbose=0, random_state=0, torch_seed=0).fit((data["x"] - mean) / deviation, data["y"])
seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
accuracy = float((model.predict((data["test_x"] - mean) / deviation) == data["test_y"]).mean())
selected = np.flatnonzero(model.best_selected_).tolist()
print(json.dumps({"selected": selected, "accuracy": accuracy, "seconds": seconds, "cpu_seconds": cpu_seconds}))

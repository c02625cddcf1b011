"""One LassoNet path with its defaults, on an .npz file of `x` and `y`. It takes a sixth of the cross-validated time.

It prints every subset on the path, and the one with the lowest loss on LassoNet's own validation rows.
"""

import json
import sys

import numpy as np
import torch
from lassonet import LassoNetClassifier


def subsets(x, y):
    standard = (x - x.mean(axis=0)) / x.std(axis=0)
    path = LassoNetClassifier(verbose=0, random_state=0, torch_seed=0).path(standard, y)
    on_path = [np.flatnonzero(point.selected).tolist() for point in path]
    return {"selected": on_path[np.argmin([point.val_loss for point in path])], "path": on_path}


if __name__ == "__main__":
    torch.set_num_threads(1)
    data = np.load(sys.argv[1])
    print(json.dumps(subsets(data["x"], data["y"])))

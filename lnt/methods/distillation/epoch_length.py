"""The number of training steps in an epoch. Cost estimates use it too, so it does not import torch."""

import math

_FEWEST_STEPS, _MOST_STEPS = 10, 200


def fixed_batching(labeled: int, unlabeled: int, labeled_batch: int, unlabeled_batch: int) -> tuple[int, int, int]:
    """The steps for one pass over the labeled or the unlabeled rows, whichever takes more, and both batch sizes."""
    steps = max(math.ceil(labeled / labeled_batch), math.ceil(unlabeled / unlabeled_batch))
    return steps, min(labeled, labeled_batch), min(unlabeled, unlabeled_batch)


def auto_steps(labeled: int, labeled_batch: int) -> int:
    """One pass over the labels, within limits."""
    return min(max(_FEWEST_STEPS, math.ceil(labeled / labeled_batch)), _MOST_STEPS)

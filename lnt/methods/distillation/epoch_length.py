"""The number of training steps in an epoch. Cost estimates use it too, so it does not import torch."""

import math

_FEWEST_STEPS, _MOST_STEPS = 10, 200
_MOST_EAGER_STEPS = 50


def fixed_batching(labeled: int, unlabeled: int, labeled_batch: int, unlabeled_batch: int) -> tuple[int, int, int]:
    """The steps for one pass over the labeled or the unlabeled rows, whichever takes more, and both batch sizes."""
    steps = max(math.ceil(labeled / labeled_batch), math.ceil(unlabeled / unlabeled_batch))
    return steps, min(labeled, labeled_batch), min(unlabeled, unlabeled_batch)


def auto_steps(labeled: int, rows: int, labeled_batch: int, batch: int, eager: bool) -> int:
    """One pass over the labels, or for an eager student, half of one over all rows.

    Each new text brings words to learn. On a table, more steps only let a student learn its few labels by heart.
    """
    for_words = min(math.ceil(rows / batch / 2), _MOST_EAGER_STEPS) if eager else 0
    return min(max(_FEWEST_STEPS, math.ceil(labeled / labeled_batch), for_words), _MOST_STEPS)

"""How many steps each teacher takes in an epoch. Sweeps are planned by it too, so it imports no torch."""

import math

_FEWEST_STEPS, _MOST_STEPS = 10, 200
_MOST_EAGER_STEPS = 50


def fixed_pace(labeled: int, unlabeled: int, labeled_batch: int, unlabeled_batch: int) -> tuple[int, int, int]:
    """The steps of one pass over the longer stream, and the two batch sizes."""
    steps = max(math.ceil(labeled / labeled_batch), math.ceil(unlabeled / unlabeled_batch))
    return steps, min(labeled, labeled_batch), min(unlabeled, unlabeled_batch)


def auto_steps(labeled: int, rows: int, labeled_batch: int, batch: int, eager: bool) -> int:
    """One pass over the labels, or for an eager student, half of one over all rows.

    Each new text brings words to learn. On a table, more steps only let a student learn its few labels by heart.
    """
    for_words = min(math.ceil(rows / batch / 2), _MOST_EAGER_STEPS) if eager else 0
    return min(max(_FEWEST_STEPS, math.ceil(labeled / labeled_batch), for_words), _MOST_STEPS)

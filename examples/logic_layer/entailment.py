"""Entailment on SICK by decomposable attention, with rules on its attention and on its labels."""

import argparse

import polars as pl
import torch
from comparison import Rows, Task, options
from decomposable_attention import DecomposableAttention
from lexicon import Lexicon, pairs

from lnt.nn import Constrained, Neurons, Predicate

CLASSES = ["entailment", "neutral", "contradiction"]
RULES = [
    {"name": "align", "formula": "forall i, j: related[i, j] -> to_hypothesis[i, j] and to_premise[i, j]"},
    {
        "name": "unsupported",
        "formula": "(exists j: content[j] and not (exists i: to_premise[i, j] and related[i, j]))"
        " -> label != 'entailment'",
    },
    {"name": "opposed", "formula": "forall i, j: opposite[i, j] -> label == 'contradiction'"},
]
BOTH = ("premise", "hypothesis")


def constrained(lexicon: Lexicon) -> Constrained:
    return Constrained(
        DecomposableAttention(len(lexicon), len(CLASSES)),
        RULES,
        neurons={
            "to_hypothesis": Neurons(softmax=0, axes=BOTH, over="hypothesis"),
            "to_premise": Neurons(softmax=1, axes=BOTH, over="premise"),
            "label": Neurons("decide", classes=CLASSES),
        },
        predicates={
            "related": Predicate(lambda *texts: pairs(lexicon.related, *texts), axes=BOTH),
            "opposite": Predicate(lambda *texts: pairs(lexicon.opposite, *texts), axes=BOTH),
            "content": Predicate(lambda _, hypothesis: lexicon.content[hypothesis], axes="hypothesis"),
        },
        masks={"premise": lambda premise, _: premise != 0, "hypothesis": lambda _, hypothesis: hypothesis != 0},
    )


def task(arguments: argparse.Namespace) -> Task:
    train, validation, test = (pl.read_csv(arguments.data / f"{name}.csv") for name in ("train", "valid", "test"))
    # Every word gets an embedding. One that training never sees keeps its random one, and so still matches itself.
    lexicon = Lexicon(
        (text for frame in (train, validation, test) for side in BOTH for text in frame[side]), arguments.wordnet
    )

    def encoded(frame: pl.DataFrame) -> Rows:
        labels = torch.tensor([CLASSES.index(label.lower()) for label in frame["label"]])
        return lexicon.encode(frame["premise"]), lexicon.encode(frame["hypothesis"]), labels

    return Task(
        *map(encoded, (train.sample(fraction=arguments.share, seed=0), validation, test)),
        build=lambda: constrained(lexicon),
        row_scores=lambda logits, batch: (logits.argmax(dim=1) == batch[2]).float(),
        epochs=arguments.epochs,
        learning_rate=0.003,
    )


def main() -> None:
    parser = options(__doc__, "a folder with train.csv, valid.csv and test.csv: premise, hypothesis, label")
    parser.add_argument("--share", type=float, default=1.0, help="of the training pairs")
    arguments = parser.parse_args()
    task(arguments).compare(arguments.seeds, {"attention": ["align"], "labels": ["unsupported", "opposed"]})


if __name__ == "__main__":
    main()

"""Reading comprehension on SQuAD questions by bidirectional attention, with rules on its attention and its answer."""

import argparse
import json
from collections import Counter
from typing import Any

import torch
from bidirectional_attention import BidirectionalAttention
from comparison import Rows, Task, options
from lexicon import WORD, Lexicon, pairs
from torch import Tensor

from lnt.nn import Constrained, Neurons, Predicate

RULES = [
    {"name": "align", "formula": "forall i, j: related[i, j] -> attention[i, j]"},
    {"name": "news", "formula": "forall i, j: related[i, j] -> not start[i] and not end[i]"},
]
BOTH = ("context", "question")
LONGEST_ANSWER = 10

Question = tuple[str, str, tuple[int, int]]
"""Its context, its text, and the first and last word of its answer."""


def constrained(lexicon: Lexicon) -> Constrained:
    return Constrained(
        BidirectionalAttention(len(lexicon)),
        RULES,
        neurons={
            "attention": Neurons("similarity", axes=BOTH, over="question"),
            "start": Neurons("start", axes="context", over="context"),
            "end": Neurons("end", axes="context", over="context"),
        },
        predicates={"related": Predicate(lambda *texts: pairs(lexicon.related, *texts), axes=BOTH)},
        masks={"context": lambda context, _: context != 0, "question": lambda _, question: question != 0},
    )


def questions(articles: list[Any]) -> list[Question]:
    found = []
    for paragraph in (paragraph for article in articles for paragraph in article["paragraphs"]):
        words = list(WORD.finditer(paragraph["context"]))
        for question in paragraph["qas"]:
            start, text = question["answers"][0]["answer_start"], question["answers"][0]["text"]
            inside = [n for n, word in enumerate(words) if word.end() > start and word.start() < start + len(text)]
            found.append((paragraph["context"], question["question"], (inside[0], inside[-1])))
    return found


def overlap(logits: Tensor, batch: Rows) -> Tensor:
    """F1 between the words of the likeliest answer and those of the true one."""
    contexts, _, answers = batch
    length = contexts.shape[1]
    allowed = torch.ones(length, length, dtype=torch.bool).triu().tril(LONGEST_ANSWER - 1)
    best = (logits[:, :, None, 0] + logits[:, None, :, 1]).masked_fill(~allowed, -torch.inf).flatten(1).argmax(dim=1)
    scores = []
    for words, span, answer in zip(contexts.tolist(), best.tolist(), answers.tolist(), strict=True):
        found, true = (Counter(words[first : last + 1]) for first, last in (divmod(span, length), answer))
        scores.append(2 * (found & true).total() / (found.total() + true.total()))
    return torch.tensor(scores)


def task(arguments: argparse.Namespace) -> Task:
    articles = json.loads(arguments.data.read_bytes())["data"]
    # Questions on one article share their words, so an article stays on one side of the split.
    train = [article for number, article in enumerate(articles) if number % 6 > 1]
    parts = [questions(subset) for subset in (train, articles[1::6], articles[::6])]
    lexicon = Lexicon((text for part in parts for question in part for text in question[:2]), arguments.wordnet)

    def encoded(part: list[Question]) -> Rows:
        contexts, texts, answers = zip(*part, strict=True)
        return lexicon.encode(contexts), lexicon.encode(texts), torch.tensor(answers)

    return Task(
        *map(encoded, parts),
        build=lambda: constrained(lexicon),
        row_scores=overlap,
        epochs=arguments.epochs,
        learning_rate=0.005,
    )


def main() -> None:
    arguments = options(__doc__, "a JSON file in SQuAD's format, with three or more articles").parse_args()
    task(arguments).compare(arguments.seeds, {"attention": ["align"], "answer": ["news"]})


if __name__ == "__main__":
    main()

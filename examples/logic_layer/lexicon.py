"""A vocabulary of word ids, with tables from WordNet of which words are related or opposite."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import torch
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from torch import Tensor

WORD = re.compile(r"\w+|[^\w\s]")

_PARTS = {"n": "noun", "v": "verb", "a": "adj", "r": "adv"}
_ENDINGS = {
    "n": [("s", ""), ("es", ""), ("ies", "y"), ("men", "man")],
    "v": [("s", ""), ("es", ""), ("ies", "y"), ("ed", ""), ("ed", "e"), ("ing", ""), ("ing", "e")],
    "a": [("er", ""), ("er", "e"), ("est", ""), ("est", "e")],
    "r": [],
}
_RELATED, _OPPOSITE = ("@", "~", "&", "+"), ("!",)
"""WordNet's marks for broader, narrower, similar and derived, and for an antonym."""

Sense = tuple[str, str]


class Lexicon:
    """`content`, `related` and `opposite` are tables of booleans, indexed by word id. The id 0 is padding."""

    def __init__(self, texts: Iterable[str], wordnet: Path) -> None:
        words = ["", *sorted({word.lower() for text in texts for word in WORD.findall(text)})]
        self.numbers = {word: number for number, word in enumerate(words)}
        self.content = torch.tensor([word.isalnum() and word not in ENGLISH_STOP_WORDS for word in words])
        meaning = _words_by_sense([word for word, kept in zip(words, self.content, strict=True) if kept], wordnet)
        self.related, self.opposite = self.content.diag(), torch.zeros(len(words), len(words), dtype=torch.bool)
        for sense, mark, other in _links(wordnet, meaning):
            table = self.opposite if mark in _OPPOSITE else self.related
            for word in meaning[sense]:
                table[self.numbers[word], [self.numbers[partner] for partner in meaning[other]]] = True
        self.opposite &= ~torch.eye(len(words), dtype=torch.bool)
        self.related &= ~self.opposite

    def __len__(self) -> int:
        return len(self.numbers)

    def encode(self, texts: Sequence[str]) -> Tensor:
        rows = [torch.tensor([self.numbers[word.lower()] for word in WORD.findall(text)]) for text in texts]
        return torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)


def pairs(table: Tensor, first: Tensor, second: Tensor) -> Tensor:
    """Shape (rows, words of the first, words of the second)."""
    return table[first[:, :, None], second[:, None]]


def _records(path: Path) -> list[list[str]]:
    """Lines that start with a space are the licence, and a bar starts a definition."""
    return [line.split("|")[0].split() for line in path.read_text().splitlines() if not line.startswith(" ")]


def _words_by_sense(words: Sequence[str], wordnet: Path) -> dict[Sense, set[str]]:
    meaning = defaultdict(set)
    for part, name in _PARTS.items():
        senses = {fields[0]: fields[-int(fields[2]) :] for fields in _records(wordnet / f"index.{name}")}
        irregular = {form: bases for form, *bases in _records(wordnet / f"{name}.exc")}
        for word in words:
            regular = [word.removesuffix(old) + new for old, new in _ENDINGS[part] if word.endswith(old)]
            for base in [word, *irregular.get(word, regular)]:
                for offset in senses.get(base, []):
                    meaning[part, offset].add(word)
    return dict(meaning)


def _links(wordnet: Path, wanted: dict[Sense, set[str]]) -> Iterable[tuple[Sense, str, Sense]]:
    """WordNet's links between the wanted senses, and a link from each sense to itself."""
    for part, name in _PARTS.items():
        for offset, _, _, synonyms, *rest in _records(wordnet / f"data.{name}"):
            if (sense := (part, offset)) in wanted:
                yield sense, "=", sense
                count, *pointers = rest[2 * int(synonyms, 16) :]
                for start in range(0, 4 * int(count), 4):
                    mark, target, its_part = pointers[start : start + 3]
                    if mark in _RELATED + _OPPOSITE and (other := (its_part.replace("s", "a"), target)) in wanted:
                        yield sense, mark, other

"""Chunk made-up sentences from twelve labeled ones, with rules over parts of speech that the network never sees."""

import random
import tempfile
from pathlib import Path

import lnt

RULES = [
    {"name": "determiners", "formula": "forall t: pos[t] == 'DT' -> label[t] == 'B-NP'"},
    {"name": "nouns", "formula": "forall t: pos[t] in ('JJ', 'NN') -> label[t] in ('B-NP', 'I-NP')"},
    {"name": "verbs", "formula": "forall t: pos[t] == 'VB' -> label[t] == 'B-VP'"},
    {"name": "prepositions", "formula": "forall t: pos[t] == 'IN' -> label[t] == 'B-PP'"},
    {"name": "order", "formula": "forall t: label[t-1] not in ('B-NP', 'I-NP') -> label[t] != 'I-NP'"},
    {"name": "mistaken", "formula": "forall t: pos[t] == 'JJ' -> label[t] == 'B-VP'"},
]
WORDS = {
    "DT": "the a every this that some no each",
    "JJ": "old red quiet small clever brave damp early grand hollow lazy narrow proud rusty shy wild",
    "NN": "fox river baker child engine garden horse island judge kite lamp miller nurse owl pilot queen robin sailor",
    "VB": "saw found chased painted heard met carried drew followed kept left passed sold thanked woke",
    "IN": "near behind under with beside past over for",
}


def sentence(draw: random.Random) -> str:
    def noun_phrase() -> list[tuple[str, str]]:
        parts = ["DT"] * draw.randint(0, 1) + ["JJ"] * draw.randint(0, 2) + ["NN"] * draw.randint(1, 2)
        return [(pos, "I-NP" if at else "B-NP") for at, pos in enumerate(parts)]

    tagged = [*noun_phrase(), ("VB", "B-VP"), *noun_phrase()]
    for _ in range(draw.randint(0, 2)):
        tagged += [("IN", "B-PP"), *noun_phrase()]
    return "".join(f"{draw.choice(WORDS[pos].split())} {pos} {tag}\n" for pos, tag in tagged) + ". . O\n"


def corpus(sentences: int, seed: int) -> str:
    draw = random.Random(seed)
    return "\n".join(sentence(draw) for _ in range(sentences))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        train, test = Path(folder, "train.conll"), Path(folder, "test.conll")
        train.write_text(corpus(12, seed=0))
        test.write_text(corpus(200, seed=1))
        data = {"dataset": train, "test": test, "columns": ["word", "pos", "label"], "ignore": ["pos"]}
        result = lnt.run({"kind": "logic_layer", "data": data, "rules": RULES, "seeds": [0, 1]})
    print(result.metrics.verdict.summary)
    for rule in result.metrics.rules:
        print(f"{rule.name:12} holds {rule.accuracy:4.0%}  rho {rule.learned_weight:.1f}  effect {rule.effect:+.1%}")
    print(result.model.predict([{"word": ["the", "otter", "nudged", "boats"], "pos": ["DT", "NN", "VB", "NN"]}]))

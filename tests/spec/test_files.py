import json

import pytest

from lnt.errors import InputError
from lnt.spec.files import read_document, read_rules
from lnt.spec.rules import RULES


@pytest.fixture
def saved(tmp_path):
    def save(text, name="rules.yaml", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "word", ["no", "NO", "yes", "on", "Off", "True", "007", "12:30", "2024-01-31", "1_000", ".nan"]
)
def test_a_class_keeps_its_spelling_in_yaml(saved, word):
    (rule,) = RULES.validate_python(read_rules(saved(f"- when: age < 21\n  then: {word}\n")))
    assert rule.then == word


def test_yaml_has_the_literals_of_json(saved):
    text = "rate: 1e-3\nseeds: [0, -12]\nsoft: true\nquoted: '1'\nnone:\n1: null"
    assert read_document(saved(text)) == {
        "rate": 0.001, "seeds": [0, -12], "soft": True, "quoted": "1", "none": None, "1": None
    }  # fmt: skip


def test_rules_can_inherit_from_an_anchor(saved):
    rules = read_rules(saved("- &young {when: age < 21, then: a}\n- {<<: *young, then: b}"))
    assert rules[1] == {"when": "age < 21", "then": "b"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["rules.json", "RULES.YML"])
def test_a_file_saved_on_windows_reads_the_same(saved, name, encoding):
    text = '{"$schema": "rules.schema.json",\r\n "rules": [{"when": "a > 1", "then": "é"}]}\r\n'
    assert read_rules(saved(text, name, encoding)) == [{"when": "a > 1", "then": "é"}]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("r.yaml", "- when: a > 1\n  then: x\n  then: y", "line 1: the key 'then' appears twice"),
        ("r.json", '[{"then": "x", "then": "y"}]', "the key 'then' appears twice"),
        ("r.yaml", "- when: a > 1\n  then: >50K", "line 2, column .* put quotes"),
        ("r.yaml", "- !!python/object/apply:os.getcwd []", "line 1: tags such as"),
        ("r.yaml", "[a]: b", "a key must be plain text"),
        ("r.yaml", BOMB, "too large once its aliases"),
        ("r.yaml", "&loop [*loop]", "holds itself"),
        ("r.json", "[" * 100_000, "nested too deeply"),
        ("r.yaml", "", "must hold a list of rules"),
        ("r.json", json.dumps({"rules": [], "seeds": [1]}), "must hold a list of rules"),
    ],
    ids=lambda value: value[:20],
)
def test_an_unusable_file_is_refused_with_its_cause(saved, name, text, message):
    with pytest.raises(InputError, match=message):
        read_rules(saved(text, name))


@pytest.mark.parametrize(
    ("text", "encoding", "cause"),
    [("[1,]", "utf-8", "trailing commas"), ("// note\n[]", "utf-8", "comments"), ('["é"]', "cp1252", "as UTF-8")],
)
def test_an_error_in_json_names_its_likely_cause(saved, text, encoding, cause):
    with pytest.raises(InputError, match=cause):
        read_document(saved(text, "rules.json", encoding))

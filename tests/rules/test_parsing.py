import pytest

from lnt import InputError
from lnt.rules.parsing import parse
from lnt.rules.syntax import Compare, In, Index, Name, Quantified, Text


@pytest.mark.parametrize(
    ("text", "same"),
    [
        ("a or b and not c", "a or (b and (not c))"),
        ("a -> b -> c <-> d", "(a -> (b -> c)) <-> d"),
        ("y <-> exists i: a[i] -> b", "y <-> (exists i: (a[i] -> b))"),
        ("1 + 2 * x - y % 3 > 0", "((1 + (2 * x)) - (y % 3)) > 0"),
        ("18 <= age < 30", "18 <= age and age < 30"),
        ("a = 1 AND NOT b <> 2", "a == 1 and not b != 2"),
        ("a not in (1, 2)", "not a in [1, 2,]"),
        ("x<-1", "x < -1"),
        ("android or order", "`android` or `order`"),
    ],
)
def test_precedence_and_spelling(text, same):
    assert parse(text) == parse(same)


def test_backslashes_are_literal_and_quotes_are_doubled():
    assert parse(r"`a b` == 'it''s \d'") == Compare("==", Name("a b"), Text(r"it's \d"))


def test_a_quantifier_takes_the_whole_formula_after_it():
    body = In(Index("pos", (Name("t"),)), (Text("NN"),))
    assert parse("forall t: pos[t] in ('NN')") == Quantified("forall", "t", None, body)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("age >", "position 6, after 'age >': expected a column, a number, .* but found the end"),
        ("(age > 1", r"position 9.*'\)'"),
        ("age > 1 2", "position 9.*but found '2'"),
        ("a == 'x", "position 6.*never closed"),
        ("Ticket ID > 1", "found 'ID'; put a name with spaces in `backticks`"),
        ("a && b", "position 3.*write 'and'"),
        ("__import__('os').system('ls')", "position 17"),
        ("not " * 100 + "a", "nested too deeply"),
        ("(0 < " * 25 + "a" + " < 1)" * 25, "nested too deeply"),
    ],
)
def test_a_mistake_is_placed_and_explained(text, message):
    with pytest.raises(InputError, match=message):
        parse(text)

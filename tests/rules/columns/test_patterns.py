import polars as pl
import pytest

from lnt.rules.columns.patterns import Patterns

TEXTS = ["", None, "Who is it?", "STRASSE Straße", "İstanbul ΣΟΦΟΣ", "a\nb\n", "x1 ٣", "東京 tower", "a.b", "K"]


@pytest.mark.parametrize(
    "pattern", ["", r"^who\b", "straße", "σοφος$", "^b$", "(?m)^b$", "a.b", r"\d\s\d", r"\p{Han}+ ", "(?-i)k", "^k"]
)
def test_a_pattern_matches_alike_in_few_texts_and_in_many(pattern):
    search, few = Patterns().search(pl.col("text"), pattern), pl.DataFrame({"text": TEXTS})
    many = pl.concat([few] * 300, rechunk=True)
    assert few.select(search).equals(many.select(search).head(len(TEXTS)))
    assert few.select(search).equals(few.select(pl.col("text").str.contains(f"(?i){pattern}")))

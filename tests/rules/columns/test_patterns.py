import polars as pl
import pytest

from lnt.rules.columns.patterns import Patterns

TEXTS = ["", None, "Who is it?", "STRASSE Straße", "İstanbul ΣΟΦΟΣ", "a\nb\n", "x1 ٣", "東京 tower", "a.b", "K"]


@pytest.mark.parametrize(
    "pattern", ["", r"^who\b", "straße", "σοφος$", "^b$", "(?m)^b$", "a.b", r"\d\s\d", r"\p{Han}+ ", "(?-i)k", "^k"]
)
def test_a_pattern_matches_as_it_does_in_polars(pattern):
    search, texts = Patterns().search(pl.col("text"), pattern), pl.DataFrame({"text": TEXTS})
    assert texts.select(search).equals(texts.select(pl.col("text").str.contains(f"(?i){pattern}")))

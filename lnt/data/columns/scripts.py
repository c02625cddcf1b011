"""The letters of the scripts that put no spaces between words, such as Chinese, Japanese and Thai."""

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
"""For use inside the brackets of a regular expression."""

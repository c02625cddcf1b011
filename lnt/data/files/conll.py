"""Reading CoNLL files: one word per line, cells separated by spaces or tabs, and an empty line after each sentence.

The file has no header, so its columns are stored by position and a request names them. Words stay as they
are written: `NA` is not missing, and `1,000` is not a number.
"""

import polars as pl

from lnt import limits
from lnt.data.columns import cells
from lnt.data.columns.profiling import profile_codes
from lnt.data.files.plain_text import words_by_line
from lnt.data.files.sizes import check_size
from lnt.data.leakage import check_as_labels, likely_labels
from lnt.errors import InputError
from lnt.spec.data import SENTENCE, Profile, by_position
from lnt.spec.reading import setting

_SAMPLE_CHARACTERS = 100_000
_TEXT, _CELLS = pl.col("text"), pl.col("cells")
_WIDTH, _STARTS_WITH_HASH = _CELLS.list.len(), _TEXT.str.starts_with("#")


def refuse_conll(text: str) -> None:
    """Refuse a .txt file that has the layout of a CoNLL file, as it would make a meaningless table."""
    sentences = [block.strip().split("\n") for block in text[:_SAMPLE_CHARACTERS].split("\n\n")[:-1] if block.strip()]
    lines = [line.split() for sentence in sentences for line in sentence if not line.startswith(("#", "-DOCSTART-"))]
    if len(sentences) < 2 or len(lines) < 2 * len(sentences) or len(widths := set(map(len, lines))) > 1:
        return
    tags = [line[-1] for line in lines if line]
    if min(widths) > 1 and len(set(tags)) <= len(tags) * 0.6:
        raise InputError(
            "it looks like a CoNLL file, with a word and its tags on each line; end its name in .conll, or if it is "
            f"a table, {setting('header_row', 1)}",
            ("header_row",),
        )


def read_conll(text: str) -> tuple[pl.DataFrame, Profile]:
    """A row for each word."""
    check_size(text.count("\n"), 0)
    lines = pl.DataFrame({"text": text.split("\n")}).with_row_index("line", offset=1)
    lines = lines.with_columns(_TEXT.str.strip_chars())
    gap = (_TEXT == "") | _TEXT.str.starts_with("-DOCSTART-")
    words, width = _words(lines.with_columns(gap.cum_sum().alias(SENTENCE)).filter(~gap))
    return _table(words, width, "put an empty line after each sentence")


def read_sentences(text: str) -> tuple[pl.DataFrame, Profile]:
    """Plain text with a sentence on each line, as a CoNLL file with one column would be read."""
    check_size(text.count(" "), 0)
    if (words := words_by_line(text)).is_empty():
        raise InputError("the file has no words; write one sentence to a line")
    words = words.select("line", pl.col("line").alias(SENTENCE), cells=pl.concat_list("word"))
    return _table(words, 1, "put each sentence on a line of its own")


def _table(words: pl.DataFrame, width: int, how_to_shorten: str) -> tuple[pl.DataFrame, Profile]:
    check_size(words.height, width)
    line, longest = words.group_by(SENTENCE).agg(pl.first("line"), pl.len()).sort("len").select("line", "len").row(-1)
    if longest > limits.SENTENCE_WORDS:
        raise InputError(
            f"the sentence at line {line} has {longest:,} words, and the limit is {limits.SENTENCE_WORDS:,}; "
            f"{how_to_shorten}"
        )
    columns = words.select(_CELLS.list.get(at).alias(name) for name, at in by_position(range(width)).items())
    frame = pl.DataFrame([words[SENTENCE].rle_id(), *(cells.tidy(column).fill_null("_") for column in columns)])
    profiles = {column.name: profile_codes(column.cast(pl.String)) for column in frame}
    word_columns = {name: profile for name, profile in profiles.items() if name != SENTENCE}
    for name, profile in word_columns.items():
        profile.identifier = _numbers_the_words(frame, name)
    as_label = check_as_labels(likely_labels(word_columns), frame, {}, word_columns)
    return frame, Profile(rows=frame.height, columns=profiles, longest_sentence=longest, as_label=as_label)


def words_of(frame: pl.DataFrame) -> pl.Series:
    """The first column that could hold words. Some files start with a word's number, or with its document's name."""
    columns = frame.drop(SENTENCE)
    varying = (name for name in columns.columns if frame.n_unique([SENTENCE, name]) > frame[SENTENCE].n_unique())
    return columns[next((name for name in varying if not _numbers_the_words(frame, name)), columns.columns[0])]


def _numbers_the_words(frame: pl.DataFrame, name: str) -> bool:
    """Whether the column rises through each sentence, as `3`, `7-3`, `s7_3` and offsets in characters do.

    CoNLL-U has ranges such as `1-2` among its numbers, so whole numbers are also tried by themselves.
    """
    rises = (pl.col(name).diff() > 0).filter(pl.col(SENTENCE).diff() == 0)
    for digits in (pl.col(name), pl.col(name).str.extract(r"[\W_]([0-9]+)$")):
        numbers = frame.select(SENTENCE, digits.cast(pl.Int64, strict=False)).drop_nulls()
        if len(numbers) > len(frame) / 2 and numbers.select(rises.mean() > 0.9).item():
            return True
    return False


def _words(lines: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """The lines that are not comments, cut into cells, and how many cells each has."""
    if lines.select(_STARTS_WITH_HASH.all()).item():
        raise InputError("the file has no words; write one to a line, with its tag")
    tabbed = lines.select(_TEXT.filter(~_STARTS_WITH_HASH).str.contains("\t").mean() > 0.5).item()
    # Where tabs separate the cells, a word may hold a space.
    for cell in [r"[^ \t]+", r"[^\t]+"][: 1 + tabbed]:
        cut = lines.with_columns(cells=_TEXT.str.extract_all(cell))
        width = cut.select(_WIDTH.filter(~_STARTS_WITH_HASH).mode().max()).item()
        words = cut.filter(~_is_comment(width))
        if (ragged := words.filter(width != _WIDTH)).is_empty():
            return words, width
    line, found, text = ragged.select("line", _WIDTH, "text").row(0)
    raise InputError(
        f"line {line} has {found} cell{'s' * (found != 1)} where most lines have {width}: {text[:80]!r}; "
        "give every word the same columns, with tabs between them if a word holds a space"
    )


def _is_comment(width: int) -> pl.Expr:
    """`#` and `#tbt` are words too. A line that opens with one is a word if it is shaped and ends like the others."""
    last = _CELLS.list.last()
    tagged = last.is_in(last.filter(~_STARTS_WITH_HASH).implode()) | last.str.contains(r"^#$|^[BIMESLU]-")
    hashtag = _CELLS.list.first().str.contains(r"^#+[^#]")
    cut_short = (width > _WIDTH) & tagged & (pl.col(SENTENCE).diff() == 0) & ~_STARTS_WITH_HASH.shift()
    return _STARTS_WITH_HASH & ~((width == _WIDTH) & (tagged | hashtag)) & ~cut_short.fill_null(False)

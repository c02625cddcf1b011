"""Splitting tags such as `B-PER` or `PER-B` into a position in a span and the span's type."""

import re
from collections.abc import Sequence

from lnt.errors import InputError

_PREFIXED = re.compile(r"(?P<mark>[BIMESLU])[-_.:/ ](?P<type>.+)", re.IGNORECASE)
_SUFFIXED = re.compile(r"(?P<type>.+)[-_.:/ ](?P<mark>[BIMESLU])", re.IGNORECASE)
_OTHER_NAMES_FOR_O = {"0", "_", "-", "OUT", "OUTSIDE", "OTHER", "NONE"}
_SPELLED_OUT = re.compile(r"(?<![A-Z])(BEG|BEGIN|BEGINNING|START|IN|INSIDE|CONT|CONTINUE|MID|MIDDLE)(?![A-Z])")


def split_tags(tags: Sequence[str]) -> list[tuple[str, str]]:
    """For each tag, its mark (one of B, I, M, E, L, S, U and O) and its type. A plain tag, such as `NN`, gets S.

    Raises an InputError if the tags seem to mark spans in some other way, since they would be counted wrongly.
    """
    upper = [tag.upper() for tag in tags]
    if "B" in upper and not set(upper).isdisjoint("IE") and set(upper) <= set("BIMOESLU"):
        return [(tag, "span") for tag in upper]
    marked = _marked(tags)
    _refuse_unknown_scheme([tag for tag in tags if tag not in marked], marked)
    has_spans = any(mark == "B" for mark, _ in marked.values())
    outside = _OTHER_NAMES_FOR_O if has_spans and "O" not in upper else {"O"}
    # `B-PER` and `i-per` belong to one type, which keeps the spelling that comes first.
    spellings = {type.casefold(): type for _, type in reversed(marked.values())}
    parts = {tag: (mark, spellings[type.casefold()]) for tag, (mark, type) in marked.items()}
    return [parts.get(tag, ("O" if tag.upper() in outside else "S", tag)) for tag in tags]


def _marked(tags: Sequence[str]) -> dict[str, tuple[str, str]]:
    """The mark and type of each tag that has a mark."""
    prefixed, suffixed = (
        {tag: (found["mark"].upper(), found["type"]) for tag in tags if (found := pattern.fullmatch(tag))}
        for pattern in (_PREFIXED, _SUFFIXED)
    )
    # Without a B or an I among them, tags such as `SIZE-S` and `SIZE-L` are plain names.
    if not any(mark in "BI" for tag, (mark, _) in suffixed.items() if tag not in prefixed):
        return prefixed
    # A tag such as `E-MAIL-B` can be read from either end, so it follows the majority.
    return prefixed | suffixed if len(suffixed) > len(prefixed) else suffixed | prefixed


def _refuse_unknown_scheme(plain: Sequence[str], marked: dict[str, tuple[str, str]]) -> None:
    types = {type.upper() for _, type in marked.values()}
    upper = {tag.upper() for tag in plain}
    for tag in plain:
        name = tag.upper()
        unknown_mark = re.sub(r"^[A-Z][-_]|[-_][A-Z]$", "", name, count=1) in types - {name}
        # `BEGIN-PER` beside `INSIDE-PER`, or `BPER` beside `IPER`.
        spelled_out = name != (rest := _SPELLED_OUT.sub("", name)) and any(
            _SPELLED_OUT.sub("", other) == rest for other in upper - {name, rest} if rest
        )
        beginnings = [(name[0], f"I{name[1:]}"), (name[-1], f"{name[:-1]}I")]
        unseparated = "O" in upper and len(name) > 2 and any(mark == "B" and twin in upper for mark, twin in beginnings)
        bracketed = bool(re.fullmatch(r"\(.+\*", name)) and "*)" in upper
        if unknown_mark or spelled_out or unseparated or bracketed:
            raise InputError(
                f"the tag {tag!r} seems to mark a part of a span in a scheme that lnt does not know, so spans would be "
                "miscounted; write tags as B-PER, I-PER and O, or with the marks of BIOES, BMES or BILOU",
                ("data", "label"),
            )

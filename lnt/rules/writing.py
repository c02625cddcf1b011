"""Spelling users' names and values inside a formula."""

import re

_KEYWORDS = {"and", "or", "not", "in", "forall", "exists", "true", "false"}


def name(column: str) -> str:
    bare = re.fullmatch(r"[^\W\d]\w*", column) and column.lower() not in _KEYWORDS
    return column if bare else f"`{column.replace('`', '``')}`"


def text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"

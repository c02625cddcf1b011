"""The options that say how to read a table's file, which every command that takes a file has."""

import inspect
import os
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

_HELP = {
    "sheet": "The sheet of a workbook, by name or position.",
    "header_row": "The line of the column names, from 1. 1-2 for a header of two lines, 0 for none.",
    "last_row": "The line of the last row of data.",
    "separator": "What stands between cells, such as ';' or tab. none for a single column.",
    "encoding": "Such as windows-1252.",
    "decimal": "The decimal mark: . or ,",
    "date_order": "What comes first in a date: day, month or year.",
    "latest_year": "The latest year that two digits can stand for.",
    "missing": "A word that stands for an empty cell. May be repeated.",
    "sql_url": "The database for a query or a .sql file. To keep a password off the command line, set LNT_SQL_URL.",
}


def takes_read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add these options to a command. It gets those that were given in its `**read_options`."""

    @wraps(command)
    def with_options(**arguments: Any) -> None:
        from lnt.spec.reading import TextOptions

        given = {name: value for name in _HELP if (value := arguments.pop(name))}
        if url := given.pop("sql_url", None):
            os.environ["LNT_SQL_URL"] = url
        command(**arguments, **TextOptions(**given).parsed().given())

    *parameters, _ = inspect.signature(command).parameters.values()
    for name, help in _HELP.items():
        type = list[str] | None if name == "missing" else str | None
        annotation = Annotated[type, typer.Option(help=help, rich_help_panel="Reading the file")]  # type: ignore[valid-type]
        parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation))
    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_options

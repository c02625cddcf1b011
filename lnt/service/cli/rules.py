"""Commands for writing rules."""

import json
from pathlib import Path
from typing import Annotated

import typer

from lnt.service.cli.options import LOCAL

commands = typer.Typer()


@commands.command(rich_help_panel=LOCAL)
def schemas(folder: Annotated[Path, typer.Argument(help="Where to put them.")]) -> None:
    """Write the JSON Schemas of rule, spec and sweep files, for your editor."""
    from lnt.spec.schemas import json_schemas

    folder.mkdir(parents=True, exist_ok=True)
    for name, schema in json_schemas().items():
        (folder / name).write_text(json.dumps(schema, indent=1) + "\n")
        print(folder / name)

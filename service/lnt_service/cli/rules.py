"""Commands for writing rules."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

import lnt
from lnt_service.cli.options import LOCAL, REMOTE, AsJson, Changes, Label, MultiLabel, TableFile, table_spec
from lnt_service.cli.read_options import takes_read_options

commands = typer.Typer()
rule_sets = typer.Typer(help="Save, list, show and compare the service's rule sets.", no_args_is_help=True)
commands.add_typer(rule_sets, name="rules", rich_help_panel=REMOTE)


@commands.command(rich_help_panel=LOCAL)
@takes_read_options
def check(
    table: TableFile,
    rules: Annotated[Path, typer.Option(help="A JSON or YAML file of rules.")],
    label: Label = "label",
    multi_label: MultiLabel = None,
    validation: Annotated[str | None, typer.Option(help="More labeled rows.")] = None,
    settings: Changes = None,
    as_json: AsJson = False,
    **read_options: Any,
) -> None:
    """Show each rule's coverage, conflict, accuracy and lift on a table, without training."""
    from lnt.evaluation.rule_check import rule_report
    from lnt.experiment.formula_check import formula_report
    from lnt.running import load_experiment
    from lnt.spec.files import with_rules
    from lnt.spec.formula_checks import kind_to_check
    from lnt.spec.rule_sets import RuleCheck
    from lnt_service.cli import display, reports

    given = table_spec(rules, settings, dataset=table, label=label, multi_label=multi_label, validation=validation)
    document = with_rules(given, Path())
    spec, tables = load_experiment(document | {"kind": kind_to_check(document)}, **read_options)
    if spec.kind == "distill":
        report = rule_report(RuleCheck(data=spec.data, rules=spec.rules), tables)
    else:
        report = formula_report(spec, lambda data: {key: tables[key] for key in data.references.values()})
    if as_json:
        display.print_json(report)
    else:
        reports.rules(report.rules, report.warnings)


@rule_sets.command("save")
def save_rule_set(
    name: str,
    file: Path,
    description: str | None = None,
    base_version: Annotated[
        int | None, typer.Option(help="The version that you edited, or 0. Refuses if it is no longer the latest.")
    ] = None,
) -> None:
    """Save a file's rules as the next version of a set, and print how a spec names that version."""
    with lnt.Client() as client:
        print(client.save_rule_set(name, file, description, base_version).reference)


@rule_sets.command("list")
def list_rule_sets(
    name: Annotated[str | None, typer.Argument(help="List this set's versions.")] = None, as_json: AsJson = False
) -> None:
    """List the latest version of each set, or all versions of one."""
    from lnt_service.cli import display, reports

    with lnt.Client() as client:
        listed = client.rule_set_versions(name) if name else list(client.rule_sets())
    (display.print_json if as_json else reports.rule_sets)(listed)


@rule_sets.command("show")
def show_rule_set(name: Annotated[str, typer.Argument(help="A name, or name@version.")]) -> None:
    """Print a set's rules as a JSON file that can be edited and saved again."""
    with lnt.Client() as client:
        print(json.dumps(client.rule_set(name).as_written(), indent=2))


@rule_sets.command("diff")
def diff_rule_set(
    name: Annotated[str, typer.Argument(help="A name, or name@version.")],
    against: Annotated[str | None, typer.Option(help="A version, or another set. Defaults to the one before.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show which rules were added, removed and changed."""
    from lnt_service.cli import display, reports

    with lnt.Client() as client:
        (display.print_json if as_json else reports.rule_set_diff)(client.rule_set_diff(name, against))


@commands.command(rich_help_panel=LOCAL)
def schemas(folder: Annotated[Path, typer.Argument(help="Where to put them.")]) -> None:
    """Write the JSON Schemas of rule, spec and sweep files, for your editor."""
    from lnt.spec.schemas import json_schemas

    folder.mkdir(parents=True, exist_ok=True)
    for name, schema in json_schemas().items():
        (folder / name).write_text(json.dumps(schema, indent=1) + "\n")
        print(folder / name)

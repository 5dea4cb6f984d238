from pathlib import Path
from typing import Annotated

import typer

from cutline.cli.output import warn
from cutline.policy import Policy
from cutline.rules.saved.export import (
    export,
    export_notices,
    policy_schema,
    restore,
    saved_policy,
    sql_notices,
    vectors_text,
    write_file,
    write_runtime,
)
from cutline.rules.saved.status import headline, statuses
from cutline.schema.errors import InputError
from cutline.schema.paths import check_output, is_policy, opens_with
from cutline.schema.results import Notice
from cutline.schema.selection import split_pair
from cutline.store.workspace import Workspace

_is_schema = opens_with(r'\s*\{.*"\$schema"')
_is_vectors = opens_with(r'\{"format": "cutline-vectors"')
_is_sql = opens_with(r"(coalesce\(CASE )?CASE\n\s*WHEN ")


def command(
    workspace: Workspace,
    json: bool,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Default: standard output.")] = None,
    schema: Annotated[bool, typer.Option("--schema", help="Give the format's JSON Schema instead.")] = False,
    slim: Annotated[bool, typer.Option("--slim", help="Only what the runtime needs: no goal or evidence.")] = False,
    load: Annotated[Path | None, typer.Option(help="Instead, take this policy's rules as the saved choices.")] = None,
    runtime: Annotated[str | None, typer.Option(metavar="js|python", help="Write a runtime to the folder -o.")] = None,
    sql: Annotated[
        str | None, typer.Option(metavar="DIALECT", help="Give a rule as SQL: postgresql, duckdb, sqlite or spark.")
    ] = None,
    vectors: Annotated[bool, typer.Option("--vectors", help="Give cases that test a port of the runtime.")] = False,
    policy: Annotated[Path | None, typer.Option(help="For --sql or --vectors: this file's rules.")] = None,
    rule: Annotated[str | None, typer.Option(help="For --sql or --vectors: the rule of this name.")] = None,
    map: Annotated[list[str] | None, typer.Option(metavar="NAME=COLUMN", help="For --sql: your columns.")] = None,
    model: Annotated[str | None, typer.Option(help="For --sql: start at this model's stage.")] = None,
) -> dict[str, object] | None:
    """Write the saved choices as a policy file or as SQL, or write a runtime for them."""
    forms = {"--schema": schema, "--load": load, "--runtime": runtime, "--sql": sql, "--vectors": vectors}
    if len(asked := [flag for flag, value in forms.items() if value]) > 1:
        raise InputError(f"{' and '.join(asked)} are different exports.", remedy="Run the command for each.")
    if (not sql and (map or model)) or (not sql and not vectors and (rule or policy)):
        raise InputError("--map and --model go with --sql, and --rule and --policy with that or --vectors.")
    if load:
        loaded = Policy.load(load)
        return {"summary": f"Loaded {load}.", "rules": _names(loaded), "warnings": restore(workspace, loaded)}
    if runtime:
        if not output:
            raise InputError("A runtime has several files.", remedy="Name their folder with -o.")
        return {"summary": f"Wrote the runtime to {output}.", "files": list(write_runtime(runtime, output))}
    if output:
        check_output(output, _is_sql if sql else _is_vectors if vectors else _is_policy_or_schema)
    if schema:
        return _given(policy_schema(), output)
    if sql or vectors:
        rules = Policy.load(policy) if policy else saved_policy(workspace)
        chosen = Policy((rules.rule(rule, model=model),)) if sql or rule else rules
        if not sql:
            return _given(vectors_text(chosen), output)
        columns = dict(split_pair(pair, form="NAME=COLUMN") for pair in map or ())
        text = chosen.sql(sql, columns=columns, model=model)
        warnings = (
            *(() if policy else export_notices(workspace, chosen)),
            *sql_notices(chosen.rules[0], columns, model),
        )
        if json and not output:
            return {"rules": _names(chosen), "sql": text, "warnings": warnings}
        return _given(f"{text}\n", output, warnings)
    saved = export(workspace, output, slim=slim)
    warnings, found = export_notices(workspace, saved_policy(workspace)), statuses(workspace)
    if output:
        summary, status = f"Wrote {output}, with {headline(found)}.", {status.rule: status.status for status in found}
        return {"summary": summary, "file": output, "rules": _names(saved), "status": status, "warnings": warnings}
    return _given(saved.dumps(slim=slim), None, warnings)


def _is_policy_or_schema(path: Path) -> bool:
    return is_policy(path) or _is_schema(path)


def _given(text: str, output: Path | None, warnings: tuple[Notice, ...] = ()) -> dict[str, object] | None:
    if output:
        write_file(output, text)
        return {"summary": f"Wrote {output}.", "file": output} | ({"warnings": warnings} if warnings else {})
    print(text, end="")
    warn(warnings, stderr=True)
    return None


def _names(policy: Policy) -> list[str]:
    return [rule.name for rule in policy.rules]

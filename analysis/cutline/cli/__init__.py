"""The `cutline` command. A command's module is imported only when it runs, which keeps `--help` quick."""

import atexit
import gc
import io
import os
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from cutline.cli.options import Headless, Port, WorkspaceFolder

#: By heading, then by name: (module in this package, what it does).
_GROUPS = {
    "Start here": {
        "tune": ("tune", "Find a threshold for a target, from a file or the workspace."),
        "open": ("opening", "Import a file and open the dashboard on it."),
        "import": ("importing", "Load cases, labels and saved outputs."),
        "export": ("export", "Write the saved choices as a policy file."),
        "check": ("check", "Test a policy on newer cases."),
        "status": ("status", "Show what the workspace holds and what did not join."),
    },
    "Choose a threshold": {
        "evaluate": ("evaluate", "Measure a threshold."),
        "recommend": ("recommend", "Name the model that does best for a target."),
        "band": ("band", "Tune a rule that allows, reviews or blocks."),
        "any": ("any_of", "Tune several detectors together."),
        "calibration": ("calibration", "Check and correct a model's probabilities."),
        "plan": ("plan", "Estimate what more labels would buy."),
        "carry": ("carry", "Carry the saved rules over to a new model or version."),
        "overview": ("overview", "Summarise every track."),
    },
    "Compare models": {
        "compare": ("compare", "Compare models on the same cases."),
        "slices": ("slices", "Break a figure down by a field."),
        "robustness": ("robustness", "See how many answers change under a variant."),
        "labels": ("labels", "Compare label sets and find doubtful labels."),
    },
    "Price a pipeline": {
        "review": ("review", "Price a pre-screen in front of a reviewer."),
        "gate": ("gate", "Price a gate that skips an expensive call."),
        "cascade": ("cascade", "Price a cheap model that escalates when unsure."),
        "steps": ("steps", "See which agent steps can run unattended."),
        "price": ("price", "Set what a model costs."),
    },
    "Ship and watch": {
        "apply": ("apply", "Run a policy over raw responses or a table of scores."),
        "monitor": ("monitor", "Follow the traffic by day or week."),
        "counts": ("counts", "Print the query that counts a log too large to move."),
        "queue": ("queue", "Pick the cases to label, and certify from their labels."),
        "diff": ("diff", "Say how two policies differ, and to what effect."),
        "report": ("report", "Write one HTML file for a colleague."),
    },
    "Score cases": {
        "score": ("score", "Score cases with a model, in a cached job."),
        "models": ("models", "Set up the models that can score."),
        "jobs": ("jobs", "List, cancel and resume scoring jobs."),
    },
    "Tend the workspace": {
        "track": ("track", "Set a track's positive class, defaults, sampling and note."),
        "rename": ("rename", "Rename or join tracks, models, label sets or rules."),
        "remove": ("remove", "Remove a track, a model, a label set or a saved rule."),
        "undo": ("undo", "Take back an import, a rename, a removal or a save."),
        "redo": ("redo", "Bring back what was undone."),
        "recover": ("recover", "Restore a damaged ledger or settings file."),
        "sql": ("sql", "Query the workspace's views."),
    },
}
COMMANDS = {name: command for group in _GROUPS.values() for name, command in group.items()}


class _Grouped(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, COMMANDS))
        for heading, group in _GROUPS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), summary) for name, (_, summary) in group.items()])


app = typer.Typer(cls=_Grouped, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def dashboard(
    context: typer.Context,
    port: Port = None,
    headless: Headless = False,
    public_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="The host name of a reverse proxy. Turns off path and endpoint inputs."),
    ] = None,
    workspace: WorkspaceFolder = None,
) -> None:
    """Choose thresholds for decision models. With no command, open the dashboard.

    \b
    From a file to a policy:
      cutline tune scores.csv --max-miss 0.05 -o policy.json
    """
    if workspace:
        os.environ["CUTLINE_WORKSPACE"] = str(workspace)
    if context.invoked_subcommand is None:
        from cutline.cli.dashboard import launch

        launch(port=port, headless=headless, public_hosts=public_host or ())


def _hand_over(context: typer.Context) -> None:
    from cutline.cli.running import run

    name = str(context.info_name)
    run(name, COMMANDS[name][0], context.args)


for _name, (_, _summary) in COMMANDS.items():
    _settings = {"allow_extra_args": True, "ignore_unknown_options": True}
    app.command(_name, help=_summary, add_help_option=False, context_settings=_settings)(_hand_over)


def main() -> None:
    # Nearly all that a command allocates is modules, which the collector would search in vain, and again at exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if sys.platform == "win32" and isinstance(stream, io.TextIOWrapper):  # its pipes default to a code page
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
    app(prog_name="cutline")

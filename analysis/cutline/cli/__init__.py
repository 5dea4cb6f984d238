"""The `cutline` command. A command's module is imported only when it runs, which keeps `--help` quick."""

import atexit
import gc
import io
import os
import sys
from typing import Annotated

import typer

from cutline.cli.options import Headless, Port, WorkspaceFolder

#: Name: (module in this package, what it does).
COMMANDS = {
    "open": ("opening", "Import a file and open the dashboard on it."),
    "import": ("importing", "Load cases, labels and saved outputs."),
    "score": ("score", "Score cases with a model, in a cached job."),
    "models": ("models", "Set up the models that can score."),
    "jobs": ("jobs", "List, cancel and resume scoring jobs."),
    "status": ("status", "Show what the workspace holds and what did not join."),
    "undo": ("undo", "Take back an import, a rename, a removal or a save over a rule."),
    "redo": ("redo", "Bring back what was undone."),
    "recover": ("recover", "Restore a damaged ledger or settings file from its last good copy."),
    "rename": ("rename", "Rename or join tracks, models and label sets, or rename a saved rule."),
    "remove": ("remove", "Remove a track, a model, a label set or a saved rule."),
    "track": ("track", "Set a track's positive class, defaults, sampling and note."),
    "price": ("price", "Set what a model costs."),
    "sql": ("sql", "Query the workspace's views."),
    "queue": ("queue", "Pick the cases to label, and certify from their labels."),
    "overview": ("overview", "Summarise every track."),
    "evaluate": ("evaluate", "Measure a threshold."),
    "tune": ("tune", "Find a threshold for a target, and see how it holds on unseen cases."),
    "band": ("band", "Tune a rule that allows, reviews or blocks."),
    "any": ("any_of", "Tune several detectors together."),
    "carry": ("carry", "Carry the saved rules over to a new model or version."),
    "recommend": ("recommend", "Name the model that does best for a target."),
    "plan": ("plan", "Estimate what more labels would buy."),
    "calibration": ("calibration", "Check and correct a model's probabilities."),
    "compare": ("compare", "Compare models on the same cases."),
    "robustness": ("robustness", "See how many answers change under a variant."),
    "slices": ("slices", "Break a figure down by a field."),
    "labels": ("labels", "Compare label sets and find doubtful labels."),
    "review": ("review", "Price a pre-screen in front of a reviewer."),
    "gate": ("gate", "Price a gate that skips an expensive call."),
    "cascade": ("cascade", "Price a cheap model that escalates when unsure."),
    "steps": ("steps", "See which agent steps can run unattended."),
    "export": ("export", "Write the saved choices as a policy file."),
    "diff": ("diff", "Say how two policies differ, and to what effect."),
    "apply": ("apply", "Run a policy over raw responses or a table of scores."),
    "check": ("check", "Test a policy on answers imported since it was tuned."),
    "monitor": ("monitor", "Follow the traffic by day or week."),
    "report": ("report", "Write one HTML file for a colleague."),
}

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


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
    """Choose thresholds for decision models. With no command, open the dashboard."""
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

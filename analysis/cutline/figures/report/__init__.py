"""A report as one HTML file. Its charts and their library are inside it, and it is forbidden any request."""

import json
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from cutline.figures.report.charts import rule_charts
from cutline.figures.theme import CONFIG
from cutline.policy import Policy
from cutline.rules.saved.export import saved_policy, write_file
from cutline.rules.saved.saving import as_policy
from cutline.store.workspace import Workspace
from cutline.studies.monitoring.check import VERDICTS
from cutline.studies.monitoring.report import Report, report


def write_report(workspace: Workspace, path: str | Path, *, policy: Policy | str | Path | None = None) -> Report:
    """Write the report of a policy, by default the saved choices. It holds no case's text or id."""
    result = report(workspace, saved_policy(workspace) if policy is None else as_policy(policy))
    write_file(Path(path), report_html(result))
    return result


def report_html(result: Report) -> str:
    from plotly.offline import get_plotlyjs

    charts = [
        {title: json.loads(figure.to_json()) for title, figure in rule_charts(rule.curves).items()}
        for rule in result.rules
    ]
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string((files(__name__) / "report.html").read_text(encoding="utf-8"))
    plotly = get_plotlyjs() if any(charts) else ""
    return template.render(report=result, charts=charts, config=CONFIG, verdicts=VERDICTS, plotly=plotly)

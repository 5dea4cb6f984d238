"""The main chart of each result, which its `plot` method gives."""

from collections.abc import Iterable
from typing import Any

from cutline.figures.audit import flips_figure, label_sets_figure, slices_figure
from cutline.figures.calibration import reliability_curves, signal_curves
from cutline.figures.compare import accuracy_figure
from cutline.figures.costs import cascade_frontier, gate_saving, review_saving
from cutline.figures.monitoring import share_figure
from cutline.figures.plan import plan_figure
from cutline.figures.theme import NEUTRAL, PALETTE, UNIT, model_colours, new_figure
from cutline.rules.presets.cascade_results import Cascade
from cutline.rules.presets.gate import Gate
from cutline.rules.presets.review_results import Review
from cutline.rules.presets.single import SingleRule
from cutline.rules.run.single import Tuning, single_rule
from cutline.schema.display import figure_of
from cutline.schema.errors import SelectionError
from cutline.schema.options import Action
from cutline.schema.results import format_threshold
from cutline.studies.audit.labels import LabelAgreement
from cutline.studies.audit.robustness import Robustness
from cutline.studies.audit.slices import Slices
from cutline.studies.calibration.confidence_signals import SignalComparison
from cutline.studies.calibration.reliability import Calibration
from cutline.studies.comparison.compare import Comparison
from cutline.studies.monitoring.periods import Monitoring
from cutline.studies.plan import Plan

_DRAWN = ("miss_rate", "false_alarm_rate", "precision", "coverage", "error_rate")


def threshold_figure(kind: SingleRule, threshold: float | None) -> Any:
    """A rule's rates at every threshold, with one of them marked."""
    table = kind.along(kind.main, keep=[threshold])
    figure = new_figure(f"Threshold on the {kind.signal}", y_percent=True, y_range=UNIT, height=360)
    for metric in kind.metrics:
        if metric.key in _DRAWN:
            figure.add_scatter(
                x=table.thresholds[1:],
                y=getattr(table, metric.key).value[1:],
                mode="lines",
                line_shape="hv",  # between two stops, the rate is that of the stricter one
                name=metric.label,
            )
    if threshold is not None:
        figure.add_vline(
            threshold, line={"color": NEUTRAL, "dash": "dash"}, annotation_text=format_threshold(threshold)
        )
    return figure.update_layout(hovermode="x unified")


def _colours(records: Iterable[Any]) -> dict[str, str]:
    return model_colours(record.model for record in records)


@figure_of.register
def _tuning(result: Tuning) -> Any:
    return threshold_figure(single_rule(result.scored.sample, result.model, result.scored.scale), result.threshold)


@figure_of.register
def _calibration(result: Calibration) -> Any:
    scale = result.scored.scale
    return reliability_curves({result.model: result.curve}, _colours([result]), signal=scale.name, flag=scale.on_score)


@figure_of.register
def _signals(result: SignalComparison) -> Any:
    return signal_curves(result, PALETTE[0])


@figure_of.register
def _comparison(result: Comparison) -> Any:
    return accuracy_figure(result, _colours(result.models))


@figure_of.register
def _robustness(result: Robustness) -> Any:
    return flips_figure(result, _colours(result.variants))


@figure_of.register
def _slices(result: Slices) -> Any:
    return slices_figure(result, _colours(result.slices))


@figure_of.register
def _labels(result: LabelAgreement) -> Any:
    return label_sets_figure(result, _colours(result.accuracies))


@figure_of.register
def _plan(result: Plan) -> Any:
    return plan_figure(result)


@figure_of.register
def _monitoring(result: Monitoring) -> Any:
    if len(result.rules) != 1:
        raise SelectionError(f"This follows {len(result.rules)} rules.", remedy="To plot one, select its track.")
    return share_figure(result.rules[0], PALETTE[0])


@figure_of.register
def _gate(result: Gate) -> Any:
    curve = result.system.along(result.system.main, keep=[result.threshold])
    return gate_saving(curve, result.max_saving, PALETTE[0], priced=result.saving is not None)


@figure_of.register
def _review(result: Review) -> Any:
    if result.saving is None:
        raise SelectionError("There is no saving to plot without prices.", remedy=f"Set them with {Action.PRICE}.")
    thresholds = result.system.complete({"review": result.threshold, "flag": result.flag_threshold})
    return review_saving(result.system.along("review", thresholds), PALETTE[0])


@figure_of.register
def _cascade(result: Cascade) -> Any:
    curve = result.system.along("first", result.later_thresholds)
    priced = result.cost_per_million is not None
    return cascade_frontier(curve, result.alone, model_colours(result.models), priced=priced)

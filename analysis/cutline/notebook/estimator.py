"""A scikit-learn classifier whose threshold is certified on cases that it was not fitted on."""

import warnings
from contextlib import suppress
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import train_test_split
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags, indexable
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, get_routing_for_object, process_routing
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import _check_method_params, check_is_fitted, column_or_1d, has_fit_parameter

from cutline.notebook import columns
from cutline.notebook.arrays import Threshold, threshold
from cutline.rules.goals import Goal
from cutline.schema.arrays import Bools
from cutline.stats.sweep import Sweep

_BUDGETS = ("max_miss", "max_false_alarm", "min_precision", "min_recall")


class NotCertifiedWarning(UserWarning):
    """The held-out cases could not certify the goal."""


class CertifiedThresholdClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """Fit a binary classifier on part of the cases, and certify a threshold for it on the rest.

    **It must be told which cases are related**, such as the messages of one user. Otherwise they fall on both sides of
    its split, and the certificate is false. Give `groups` to `fit`. `cross_validate(groups=...)` gives them only to
    the outer splitter: turn on `sklearn.set_config(enable_metadata_routing=True)` and use `params={"groups": ...}`.

    The goal is one budget, or floors, as in `cutline.threshold`; with none, it is `max_miss=0.05`. `holdout` is the
    share of each class, or of the groups, that certifies. A `FrozenEstimator` is not fitted again, so every case
    certifies it: pass only cases that it has not seen. The classifier is never refitted on all the cases, as that would
    void the certificate. `pos_label` is the class to catch; by default yes, or the greater of two numbers. Other words
    need it.

    Where the goal cannot be certified, `fit` raises ValueError. With `uncertified="warn"` it warns, sets `certified_`
    to False, and uses the plainly tuned threshold; failing that too, the classifier's own decisions.

    Fitting sets `estimator_`, `classes_`, `certified_`, `threshold_`, and `rule_`, which is a `cutline.Threshold`.
    There is no `predict_proba`, whose likelier class would contradict `predict`; use that of `estimator_`.
    """

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(
        self,
        estimator: Any,
        *,
        max_miss: float | None = None,
        max_false_alarm: float | None = None,
        min_precision: float | None = None,
        min_recall: float | None = None,
        confidence: float = 0.95,
        pos_label: object = None,
        holdout: float = 0.3,
        uncertified: str = "raise",
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.max_miss = max_miss
        self.max_false_alarm = max_false_alarm
        self.min_precision = min_precision
        self.min_recall = min_recall
        self.confidence = confidence
        self.pos_label = pos_label
        self.holdout = holdout
        self.uncertified = uncertified
        self.random_state = random_state

    def fit(self, X: Any, y: ArrayLike, *, groups: ArrayLike | None = None, **params: Any) -> Self:
        """Cases that share one of `groups` stay on one side of the split, and count once in the certificate.

        Without `groups`, so do identical rows, such as those of oversampling. `params`, such as `sample_weight`, go to
        the wrapped classifier, as do `groups` if it takes them. Weights shape only its fit: the certificate counts each
        case once, unless its weight is 0.
        """
        if self.uncertified not in ("raise", "warn"):
            raise ValueError(f"uncertified must be 'raise' or 'warn', not {self.uncertified!r}.")
        if y is None:
            raise ValueError("This classifier requires y to be passed, but the target y is None.")
        labels = column_or_1d(y, warn=True)
        if (target := type_of_target(labels, input_name="y", raise_unknown=True)) != "binary":
            raise ValueError(f"Only binary classification is supported. The type of the target is {target}.")
        self.classes_ = np.unique(labels)
        if len(self.classes_) < 2:
            raise ValueError(f"A threshold needs two classes, and y has {len(self.classes_)} class.")
        if self.pos_label is not None and self.pos_label not in self.classes_.tolist():
            raise ValueError(f"pos_label={self.pos_label!r} is not one of {self.classes_.tolist()}.")
        self._positive = self._positive_class()
        X, labels, grouping = indexable(X, labels, None if groups is None else columns.column("groups", groups))
        grouping = columns.copies(X) if grouping is None else grouping
        counted = _weighted_rows(params.get("sample_weight"), labels)
        if isinstance(self.estimator, FrozenEstimator):
            self.estimator_, held = self.estimator, np.arange(len(labels))
        else:
            fitting, held = self._split(labels == self.classes_[self._positive], grouping)
            own = _check_method_params(X, self._fit_params(groups, params), indices=fitting)
            self.estimator_ = clone(self.estimator).fit(_safe_indexing(X, fitting), labels[fitting], **own)
        held = held[counted[held]]
        if not np.array_equal(self.estimator_.classes_, self.classes_):
            raise ValueError(f"The classifier was fitted on the classes {self.estimator_.classes_}, not those of y.")
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(self.estimator_, name):
                setattr(self, name, getattr(self.estimator_, name))
        self.rule_ = self._certify(
            labels[held] == self.classes_[self._positive],
            self._scores(_safe_indexing(X, held)),
            None if grouping is None else grouping[held],
        )
        if groups is None and grouping is not None and self.rule_ is not None and self.rule_.certified:
            self._test_on_every_row(labels == self.classes_[self._positive], self._scores(X), held, counted)
        self.certified_ = self.rule_ is not None and self.rule_.certified
        self.threshold_ = None if self.rule_ is None else self.rule_.threshold
        return self

    def get_metadata_routing(self) -> MetadataRouter:
        to_fit = MethodMapping().add(caller="fit", callee="fit")
        return MetadataRouter(owner=self).add_self_request(self).add(estimator=self.estimator, method_mapping=to_fit)

    def _fit_params(self, groups: ArrayLike | None, params: dict[str, Any]) -> dict[str, Any]:
        if get_config()["enable_metadata_routing"]:
            given = params if groups is None else params | {"groups": groups}
            return dict(process_routing(self, "fit", **given).estimator.fit)
        return dict.fromkeys(() if groups is None else _group_parameters(self.estimator), groups) | params

    def _split(self, outcome: NDArray[Any], groups: NDArray[Any] | None) -> tuple[NDArray[Any], NDArray[Any]]:
        """The rows to fit on and those held out. Groups are stratified by whether they have the rarer class."""
        units = None if groups is None else columns.group_numbers(groups)
        units = np.arange(len(outcome)) if units is None else np.unique(units, return_inverse=True)[1]
        strata = np.bincount(units, weights=outcome if outcome.mean() <= 0.5 else ~outcome) > 0
        _, held_units = train_test_split(
            np.arange(len(strata)),
            test_size=self.holdout,
            random_state=self.random_state,
            stratify=strata if min(strata.sum(), (~strata).sum()) >= 2 else None,
        )
        held = np.isin(units, held_units)
        return np.flatnonzero(~held), np.flatnonzero(held)

    def _positive_class(self) -> int:
        classes = self.classes_.tolist()
        if self.pos_label is not None:
            return int(classes.index(self.pos_label))
        if (place := columns.yes_among(classes)) is None and self.classes_.dtype.kind not in "iuf":
            raise ValueError(f"Which of {classes} is the class to catch? Name it with pos_label.")
        return 1 if place is None else place

    def _certify(
        self, outcome: NDArray[Any], scores: NDArray[Any], groups: ArrayLike | None, problem: str = ""
    ) -> Threshold | None:
        """With a `problem`, it is already known that nothing can be certified."""
        scale = "probability" if hasattr(self.estimator_, "predict_proba") else "raw"
        options: dict[str, Any] = self._goal | {
            "groups": groups,
            "scale": scale,
            "model": type(self.estimator_).__name__,
        }
        rule = None
        if outcome.any() and not outcome.all():
            if not problem and (rule := threshold(outcome, scores, confidence=self.confidence, **options)).certified:
                return rule
            problem = rule.summary if rule else problem
            rule = threshold(outcome, scores, certify=False, **options)
        problem = problem or "The held-out cases are all of one class, so nothing can be certified."
        if self.uncertified == "raise":
            raise ValueError(f"{problem} To go on without a certificate, give uncertified='warn'.")
        warnings.warn(problem, NotCertifiedWarning, stacklevel=3)
        return rule if rule and rule.feasible else None

    @property
    def _goal(self) -> dict[str, Any]:
        return {name: value for name in _BUDGETS if (value := getattr(self, name)) is not None} or {"max_miss": 0.05}

    def _test_on_every_row(
        self, outcome: NDArray[Any], scores: NDArray[Any], held: NDArray[Any], counted: Bools
    ) -> None:
        """Identical rows counted once, and on one side of the split. If they are a common case, that hides them."""
        goal, sweeps = Goal(**self._goal), (Sweep(scores[rows], outcome[rows]) for rows in (held, counted))
        assert self.rule_ is not None
        if not all(goal.met(sweep, sweep.stop(self.rule_.threshold)) for sweep in sweeps):
            problem = (
                "Many rows are identical, and the goal is broken once each of them counts. If they are separate cases, "
                "give groups=range(len(y))."
            )
            self.rule_ = self._certify(outcome[held], scores[held], None, problem)

    def _scores(self, X: Any) -> NDArray[Any]:
        if hasattr(self.estimator_, "predict_proba"):
            # Summing an ensemble's votes can pass 1 by a rounding error.
            return np.asarray(np.clip(self.estimator_.predict_proba(X)[:, self._positive], 0, 1))
        return np.asarray(self.estimator_.decision_function(X) * (1 if self._positive else -1))

    def predict(self, X: Any) -> NDArray[Any]:
        check_is_fitted(self, "rule_")
        if self.rule_ is None:
            return np.asarray(self.estimator_.predict(X))
        flagged = self.rule_.predict(self._scores(X))
        return np.asarray(self.classes_[np.where(flagged, self._positive, 1 - self._positive)])

    def decision_function(self, X: Any) -> NDArray[Any]:
        """How far each score is past the threshold: above 0 exactly where `predict` gives the second class."""
        check_is_fitted(self, "rule_")
        scores = self._scores(X).astype(np.float64)
        if self.rule_ is None:
            margin = scores - 0.5 * hasattr(self.estimator_, "predict_proba")
            return margin if self._positive else -margin
        if (level := self.threshold_) is None:  # nothing is flagged: keep the scores' order, all on one side of 0
            margin = -np.exp(-np.arcsinh(scores))
            return np.asarray(margin if self._positive else -margin)
        return np.asarray(scores - np.nextafter(level, -np.inf) if self._positive else level - scores)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.poor_score = True  # it keeps a budget, at some cost in accuracy
        wrapped = get_tags(self.estimator).input_tags
        tags.input_tags.sparse, tags.input_tags.allow_nan = wrapped.sparse, wrapped.allow_nan
        return tags


def _weighted_rows(weights: ArrayLike | None, labels: NDArray[Any]) -> NDArray[np.bool_]:
    """A weight of 0 takes a row out."""
    counted = np.broadcast_to(np.asarray(1 if weights is None else weights) != 0, labels.shape)
    if len(np.unique(labels[counted])) < 2:
        raise ValueError("A threshold needs two classes, and sample_weight is zero for every row of one class.")
    return counted


def _group_parameters(estimator: Any) -> list[str]:
    """Without metadata routing: the parameters of the estimator's `fit` that take the groups."""
    if isinstance(estimator, Pipeline):
        return [f"{name}__{inner}" for name, step in estimator.steps for inner in _group_parameters(step)]
    if not hasattr(estimator, "fit"):  # a step that is "passthrough"
        return []
    with suppress(NotImplementedError):  # as AdaBoost has no routing
        if has_fit_parameter(estimator, "groups") or get_routing_for_object(estimator).consumes("fit", ["groups"]):
            return ["groups"]
    return []

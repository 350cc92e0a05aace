"""The scikit-learn interface: `fit` and `Model` behind the conventions of an estimator."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, assert_all_finite, check_array, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from dido_connectors.errors import DidoError
from dido_mine.data.frames import as_table
from dido_mine.model import Model
from dido_mine.objectives.classes import Classes
from dido_mine.options import LearningOptions, SearchOptions, as_in_fit, describe_options
from dido_mine.rules.network import Label, Rows
lazy from dido_mine.api import fit
lazy from dido_mine.data.infer_schema import UnreadableColumnError

MAX_DENSE_CELLS = 200_000_000


@dataclass(eq=False, repr=False)
class _Estimator(BaseEstimator, SearchOptions):
    # The one parameter that may be given by position.
    max_conditions: int | Literal["auto"] | None = as_in_fit("max_conditions")
    random_state: int | np.random.RandomState | None = field(default=None, kw_only=True)

    def predict(self, X: Any) -> NDArray[Any]:
        """What each row's rule predicts."""
        places = self.apply(X) - 1
        return self._predictions[places]

    def apply(self, X: Any) -> Rows:
        """The number of the rule that decides each row, as printed by `model_`."""
        check_is_fitted(self, "model_")
        X = _as_table(X)
        if self._by_name and isinstance(X, pd.DataFrame):
            return self.model_.apply(X)
        names = self._names()
        if isinstance(X, pd.DataFrame) and X.columns.tolist() == names:
            return self.model_.apply(X)
        validate_data(self, X, reset=False, skip_check_array=True)
        return self.model_.apply(_named(X, names))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        tags.input_tags.sparse = True
        return tags

    def _checked(self, X: Any, y: ArrayLike) -> Any:
        X = _as_table(X)
        validate_data(self, X, y, skip_check_array=True)
        if not X.shape[1]:
            raise DidoError("X has no columns to learn from.")
        return X

    def _learn(
        self, X: Any, y: Any, outcomes: Any, sample_weight: Any, use: str, **options: Any
    ) -> Model:
        """`use` is the option of `fit` that says how to read the outcomes."""
        check_consistent_length(X, outcomes)
        frame = _named(X, self._names())
        target = _unused(getattr(y, "name", None), "outcome", frame.columns)
        frame[target] = outcomes
        if sample_weight is not None:
            options["weight"] = _unused(None, "sample_weight", frame.columns)
            frame[options["weight"]] = _weights(sample_weight, len(frame))
        options |= {each.name: getattr(self, each.name) for each in fields(SearchOptions)}
        options |= {use: [target], "holdout": 0, "ladder": False, "seed": self._seed()}
        try:
            return fit(frame, target, **options)
        except UnreadableColumnError as error:
            advice = "convert the column with pd.to_numeric or astype('category'), or drop it"
            raise DidoError(f"{error.problem}, {advice}.") from None

    def _adopt(self, model: Model, predictions: NDArray[Any], *, by_name: bool) -> Self:
        """With `by_name`, columns are found by name, since the model's table had more."""
        if by_name:
            self.feature_names_in_ = np.array([c.name for c in model.schema.features], dtype=object)
            self.n_features_in_ = len(self.feature_names_in_)
        shares = model.objective.metrics(model.network).importances()
        self.model_ = model
        self.n_conditions_ = model.n_conditions
        self.feature_importances_ = np.array([shares.get(name, 0.0) for name in self._names()])
        self._predictions, self._by_name = predictions, by_name
        return self

    def _names(self) -> list[str]:
        if hasattr(self, "feature_names_in_"):
            return self.feature_names_in_.tolist()
        return [f"x{place}" for place in range(self.n_features_in_)]

    def _seed(self) -> int:
        if self.random_state is None or isinstance(self.random_state, Integral):
            return int(self.random_state or 0)
        return int(check_random_state(self.random_state).randint(2**31 - 1))


@dataclass(eq=False, repr=False)
class DidoClassifier(ClassifierMixin, _Estimator, LearningOptions):
    """A few readable rules with exceptions, learned from raw columns.

    Text, categories, dates and missing values need no encoding. `print(clf.model_)` shows the
    rules.

    Parameters
    ----------
    {options}
    random_state : int, RandomState or None
        The seed. None means 0, so that fitting is repeatable by default.

    Attributes
    ----------
    model_ : Model
        The rules, to print, export or save.
    classes_ : ndarray of shape (n_classes,)
    n_conditions_ : int
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each feature's share of the fall in Gini impurity. All zero if there are no rules.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Set if all the columns' names are strings. Otherwise the rules call them x0, x1...

    Examples
    --------
    >>> from dido_mine import DidoClassifier
    >>> X = pd.DataFrame({"age": range(100)})
    >>> clf = DidoClassifier(max_conditions=4).fit(X, X["age"] > 64)
    >>> clf.model_.rules()["conditions"].tolist()
    ['age > 64', 'age <= 64']
    """

    max_conditions: int | Literal["auto"] | None = as_in_fit("max_conditions")

    @classmethod
    def from_model(cls, model: Model) -> Self:
        objective = model.objective
        assert isinstance(objective, Classes)
        costs = objective.costs and dict(zip(objective.outcomes, objective.costs, strict=True))
        classifier = cls(class_weight=costs or None)
        return classifier._with_classes(model, model.outcomes, objective.outcomes, by_name=True)

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from all the rows. A weight of 2 means that the row occurs twice."""
        X, (codes, classes) = self._checked(X, y), _encode(y)
        labels = _labels(classes)
        options = {
            "class_weight": self._costs(dict(zip(classes, labels, strict=True))),
            "method": self.method,
        }
        model = self._learn(X, y, _outcomes(codes, labels), sample_weight, "categorical", **options)
        return self._with_classes(model, classes, labels, by_name=False)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """How often each of `classes_` followed each row's rule."""
        places = self.apply(X) - 1
        return self._rates.take(places, axis=0)

    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def _with_classes(
        self, model: Model, classes: NDArray[Any], labels: Iterable[Label], *, by_name: bool
    ) -> Self:
        """Take on `model`, in which each of `classes` goes by the same place's one of `labels`."""
        places = {label: place for place, label in enumerate(labels)}
        self.classes_ = classes
        self._rates = model.predictions.numbers[:, list(map(model.objective.strata.index, places))]
        predictions = classes[[places[label] for label in model.predictions.labels]]
        return self._adopt(model, predictions, by_name=by_name)

    def _costs(self, labels: Mapping[Any, Label]) -> Any:
        if not isinstance(self.class_weight, Mapping):
            return self.class_weight
        return {labels.get(key, key): cost for key, cost in self.class_weight.items()}


@dataclass(eq=False, repr=False)
class DidoRegressor(RegressorMixin, _Estimator):
    """A few readable rules with exceptions, each of which predicts a mean.

    It takes the same raw columns as `DidoClassifier`, and has its attributes but for `classes_`.

    Parameters
    ----------
    {options}
    random_state : int, RandomState or None
        The seed. None means 0, so that fitting is repeatable by default.

    Examples
    --------
    >>> from dido_mine import DidoRegressor
    >>> X = pd.DataFrame({"age": range(100)})
    >>> regressor = DidoRegressor().fit(X, 10 + 5 * (X["age"] > 64))
    >>> regressor.predict(pd.DataFrame({"age": [30, 70]})).tolist()
    [10.0, 15.0]
    """

    @classmethod
    def from_model(cls, model: Model) -> Self:
        return cls()._adopt(model, np.array(model.predictions.labels), by_name=True)

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from all the rows. A weight of 2 means that the row occurs twice."""
        X, values = self._checked(X, y), column_or_1d(np.asarray(y), warn=True).astype(np.float64)
        assert_all_finite(values, input_name="y")
        if len(values) == 1:
            raise DidoError("y has 1 sample, so there is nothing to explain.")
        model = self._learn(X, y, values, sample_weight, "numeric")
        return self._adopt(model, np.array(model.predictions.labels), by_name=False)


for _each in (DidoClassifier, DidoRegressor):
    _each.__doc__ = describe_options(_each, _each.__doc__)


def _as_table(X: Any) -> pd.DataFrame | NDArray[Any]:
    """A DataFrame with its own types, or else a two-dimensional array."""
    if isinstance(X, pd.DataFrame):
        return X
    if hasattr(X, "toarray"):
        if math.prod(X.shape) > MAX_DENSE_CELLS:
            problem = f"A sparse X is made dense, so it may have at most {MAX_DENSE_CELLS:,} cells."
            raise DidoError(
                f"{problem} Give fewer columns, or categories as they were before encoding."
            )
        X = X.toarray()
    elif type(X).__name__ == "LazyFrame" or (
        hasattr(X, "__arrow_c_stream__") and not isinstance(X, pd.Series)
    ):
        return as_table(X).to_pandas(date_as_object=False)
    if isinstance(X, list | tuple):
        # NumPy would turn the numbers of a mixed row into text.
        X = np.array(X, dtype=object)
    return check_array(X, dtype=None, ensure_all_finite=False, input_name="X")


def _named(X: pd.DataFrame | NDArray[Any], names: list[str]) -> pd.DataFrame:
    """A new frame over the same values, to which columns can be added."""
    if isinstance(X, pd.DataFrame):
        return X.set_axis(names, axis="columns")
    frame = pd.DataFrame(X, columns=names, copy=False)
    return frame.infer_objects() if X.dtype == object else frame


def _encode(y: ArrayLike) -> tuple[Rows, NDArray[Any]]:
    """Each row's place among the sorted classes, and those classes."""
    values = column_or_1d(np.asarray(y), warn=True)
    if values.dtype.kind == "f":
        assert_all_finite(values, input_name="y")
        check_classification_targets(values)
    codes, classes = pd.factorize(values, sort=True)
    if (codes < 0).any():
        raise DidoError("y has missing values. Leave out the rows without an outcome.")
    if len(classes) == 1:
        raise DidoError(f"y has only one class, {classes[0]}, so there is nothing to tell apart.")
    return codes, np.asarray(classes, dtype=values.dtype)


def _labels(classes: NDArray[Any]) -> list[Label]:
    """The classes as a model can hold them: text stands in for dates and other objects."""
    labels = [label.item() if isinstance(label, np.generic) else label for label in classes]
    if classes.dtype.kind not in "mM" and {*map(type, labels)} in ({bool}, {int}, {float}):
        return labels
    texts: list[Label] = [str(label) for label in classes]
    if len(set(texts)) < len(texts):
        raise DidoError("Two classes of y print alike. Give all the labels one type.")
    return texts


def _outcomes(codes: Rows, labels: list[Label]) -> Any:
    if labels and isinstance(labels[0], str):
        return pd.Categorical.from_codes(codes, pd.Index(labels))
    return np.array(labels)[codes]


def _weights(sample_weight: ArrayLike, n_rows: int) -> NDArray[np.float64]:
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.shape not in ((), (n_rows,)):
        raise DidoError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise DidoError("sample_weight must be finite and not negative.")
    if not weights.any():
        raise DidoError("sample_weight is zero for every row.")
    return weights


def _unused(wanted: object, fallback: str, taken: Iterable[str]) -> str:
    """A name for one more column, distinct even to an engine that ignores letter case."""
    name = wanted if isinstance(wanted, str) and wanted else fallback
    lowered = {each.lower() for each in taken}
    while name.lower() in lowered:
        name += "_"
    return name

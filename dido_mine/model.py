"""A model: a network of rules, with the schema that it reads and the objective that it serves."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any, Protocol, overload

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd

from dido_connectors.errors import DidoError
from dido_connectors.remote.addresses import engine_of
from dido_mine import model_file
from dido_mine.data.apply_schema import expressions, naming_query, reopen
from dido_mine.export.html import as_html, as_notebook_table
from dido_mine.export.pictures import as_dot
from dido_mine.export.predicates import RuleView, rule_views
from dido_mine.export.python import as_python
from dido_mine.export.sql import added_columns, as_sql
from dido_mine.export.svg import as_svg
from dido_mine.export.text import as_csv, as_markdown, as_rules, as_text, rule_records
from dido_mine.formatting import WIDTH
from dido_mine.metrics.summary import Predictions, Summary
from dido_mine.objectives.base import Objective
from dido_mine.options import Format
from dido_mine.outputs import write_text
from dido_mine.rules.history import History
from dido_mine.rules.network import Cases, Label, Network, Numbers, Rows
from dido_mine.rules.printing import definition_words
from dido_mine.rules.schema import Column, Schema
from dido_mine.rules.simplify import surprises
lazy from dido_connectors.remote.spark import Spark
lazy from dido_connectors.remote.table import RemoteTable
lazy from dido_mine.data.categories import checked_expressions
lazy from dido_mine.data.frames import as_table, drawn_cases, frame_cases, warn_of
lazy from dido_mine.evaluation.counting import evaluate_table
lazy from dido_mine.evaluation.result import Evaluation

type Frame = (
    pd.DataFrame
    | pd.Series
    | str
    | PathLike[str]
    | Mapping[str, Any]
    | Sequence[Mapping[str, Any]]
    | _Arrow
)


class _Arrow(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


class _InSpark(Protocol):
    def createOrReplaceTempView(self, name: str) -> None: ...


class ColumnName(str):
    """The name of a column, which also has its `kind`: number, time, text or boolean."""

    name: str
    kind: str

    @classmethod
    def of(cls, column: Column) -> ColumnName:
        named = cls(column.name)
        named.name, named.kind = column.name, column.kind
        return named


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Rules that predict, print and export. `fit` learns one and `load` reads one.

    A *frame* is a pandas or polars DataFrame, Arrow data, a path, a list of dicts, or one row as a
    dict or a Series. Its columns are found by name, and only those that the rules test are needed.

    Examples
    --------
    >>> model = fit("examples/cases.parquet", "outcome", max_conditions=2, ignore=["year"])
    >>> crashes = pd.DataFrame({"impact_kmh": ["55+", "10-24"], "seatbelt": ["none", "belted"]})
    >>> model.predict(crashes).tolist()
    ['alive', 'alive']
    >>> model.predict_proba(crashes).round(2).tolist()
    [[0.72, 0.28], [0.98, 0.02]]
    >>> model.explain(crashes)[0]
    'impact_kmh = 55+'
    """

    schema: Schema
    objective: Objective
    network: Network
    history: History

    @property
    def n_conditions(self) -> int:
        """The size of the model: the conditions of all its rules, as they are printed."""
        return self.network.root.n_conditions

    @property
    def n_rows(self) -> int:
        """All the rows read, including those held out and those without an outcome."""
        return self.history.n_rows

    @cached_property
    def outcomes(self) -> NDArray[Any]:
        """The outcomes, in the order of the columns of `predict_proba`. Numbers have none."""
        return np.array([]) if self.schema.is_averaged else _array(self.objective.strata)

    @cached_property
    def tested_columns(self) -> tuple[ColumnName, ...]:
        """The names of the only columns that prediction needs."""
        return tuple(map(ColumnName.of, self.needed))

    @cached_property
    def needed(self) -> tuple[Column, ...]:
        """What each of those columns means."""
        return self.schema.tested(self.network.root.columns)

    @cached_property
    def predictions(self) -> Predictions:
        """What each rule predicts."""
        return self.objective.predictions(self.network)

    @cached_property
    def summary(self) -> Summary:
        """All that the renderings say of the model."""
        return self.objective.metrics(self.network).summary(self.schema, self.history)

    @overload
    def predict(self, frame: _InSpark) -> Any: ...

    @overload
    def predict(self, frame: Frame) -> NDArray[Any]: ...

    def predict(self, frame: Any) -> Any:
        """Each row's predicted outcome, mean, rate per unit or difference, as an array.

        A Spark DataFrame stays in Spark, and comes back with the `predict` command's columns.
        Categories that the fit never saw raise an `UnseenValuesWarning`.
        """
        if engine_of(frame) == "spark":
            return self._predict_in_spark(frame)
        return self._labels[self._route(frame)]

    def predict_proba(self, frame: Frame) -> Numbers:
        """(rows, outcomes): how often each outcome followed the rule that decides each row."""
        if self.schema.is_averaged:
            raise DidoError(
                "These rules predict numbers, which have no probabilities. Use predict."
            )
        return self.predictions.numbers.take(self._route(frame), axis=0)

    def predict_log_proba(self, frame: Frame) -> Numbers:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(frame))

    def apply(self, frame: Frame) -> Rows:
        """The number of the rule that decides each row, as printed: from 1."""
        return self._route(frame) + 1

    def explain(self, frame: Frame) -> NDArray[np.object_]:
        """For each row, the definition of the rule that decides it, which can be quoted alone."""
        (cases, n_rows), root = self._cases(frame), self.network.root
        places = root.route(cases, n_rows)
        reasons = self._definitions[places]
        unusual = surprises(self.schema, root)
        if (is_unusual := unusual.route(cases, n_rows) < len(unusual.exceptions)).any():
            exact = _array(definition_words(self.schema.open_ended, root))
            reasons[is_unusual] = exact[places[is_unusual]]
        return reasons

    def evaluate(
        self, source: Any, *, by: str | None = None, against: Model | None = None, **reading: Any
    ) -> Evaluation:
        """Count the rules on other rows, and test whether the rows or their outcomes have shifted.

        Parameters
        ----------
        source
            As for `fit`. It needs the columns that the rules test, and may lack the target.
        by
            A column by whose values each rule is broken down.
        against
            Another model of the same target, to see which rows are newly flagged or cleared.
        **reading
            `table`, `query`, `where`, `header`, `encoding` or `key`, as for `fit`.

        Examples
        --------
        >>> model.evaluate("examples/cases.parquet", where="year = 2002").shifted
        []
        """
        if not isinstance(against, Model | None):
            raise DidoError("`against` must be a Model. `load` reads a saved one.")
        needed = [*(against.needed if against else ()), *self.needed]
        needed += self.schema.outcome_columns
        reading["only_expected"] = not (by or self.schema.group)
        with reopen(source, self.schema, self.history, needed, **reading) as table:
            return evaluate_table(table, self, by, against)

    def rules(self) -> pd.DataFrame:
        """The rules as a table: each one's whole definition, rows, rate, interval and lift.

        Examples
        --------
        >>> model.rules().loc[1, ["conditions", "prediction"]].tolist()
        ['impact_kmh = 55+', 'alive']
        """
        return pd.DataFrame(rule_records(self.summary)).set_index("rule")

    def walk(self) -> list[RuleView]:
        """Each numbered rule, with its conditions, and predicates that select its rows.

        Examples
        --------
        >>> model.walk()[0].pandas()
        "`impact_kmh`.isin(['55+'])"
        """
        return list(rule_views(self.summary))

    def export(
        self,
        format: Format = "text",
        *,
        dialect: str = "duckdb",
        table: str = "cases",
        width: int = WIDTH,
        verbose: bool = False,
    ) -> str:
        """The rules as `text`, `flat`, `csv`, `markdown`, `sql`, `python`, `dot`, `svg` or `html`.

        The format `rules` is the file to edit, and to give back to `fit` or `find`. The SQL,
        alone or in the HTML report, is a SELECT from `table` in `dialect`. Text takes up to `width`
        columns, and if `verbose` it also says how the rules were learned.

        Examples
        --------
        >>> "FROM crashes" in model.export("sql", dialect="postgres", table="crashes")
        True
        """
        renderers: dict[Format, Callable[[Summary], str]] = {
            "text": partial(as_text, width=width, verbose=verbose),
            "flat": partial(as_text, flat=True, width=width, verbose=verbose),
            "csv": as_csv,
            "markdown": as_markdown,
            "rules": as_rules,
            "sql": partial(as_sql, dialect=dialect, table=table),
            "python": as_python,
            "dot": as_dot,
            "svg": as_svg,
            "html": partial(as_html, dialect=dialect, table=table),
        }
        if format not in renderers:
            raise DidoError(f"There is no format {format!r}. Choose one of {', '.join(renderers)}.")
        return renderers[format](self.summary)

    def to_json(self) -> str:
        """The contents of the model's file."""
        return model_file.dumps(self.schema, self.objective, self.network, self.history)

    @classmethod
    def from_json(cls, text: str) -> Model:
        """The inverse of `to_json`."""
        return cls(
            *model_file.loads(text.encode(errors="replace") if isinstance(text, str) else text)
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model's file, whole or not at all. `load` reads it."""
        write_text(path, self.to_json())

    def to_sklearn(self) -> Any:
        """A fitted `DidoClassifier` or `DidoRegressor`, which also finds columns by name."""
        # An estimator is built on models, so a model knows its estimator by public name alone.
        return getattr(import_module("dido_mine"), self.objective.ESTIMATOR).from_model(self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and self._contents == other._contents

    def __hash__(self) -> int:
        return hash(self.network.root)

    def __str__(self) -> str:
        return self.export("text")

    def __repr__(self) -> str:
        target, n_rules = self.schema.target.name, self.network.root.n_rules
        return f"<Model of {target!r}: rules={n_rules}, conditions={self.n_conditions}>"

    def _repr_html_(self) -> str:
        return as_notebook_table(self.summary)

    def _repr_svg_(self) -> str:
        return str(as_svg(self.summary))

    @cached_property
    def _contents(self) -> Any:
        return json.loads(self.to_json())

    @cached_property
    def _labels(self) -> NDArray[Any]:
        return _array(self.predictions.labels)

    @cached_property
    def _definitions(self) -> NDArray[np.object_]:
        return _array(definition_words(self.schema, self.network.root))

    def _predict_in_spark(self, frame: Any) -> Any:
        table = RemoteTable(server := Spark(frame))
        with naming_query(self.history.query):
            if not frame.isStreaming:
                warn_of(checked_expressions(table, self.needed)[1])
            # The frame is lazy, and may give other rows than those that were just checked.
            columns = expressions(table, self.needed)
        added = added_columns(self.network.root, self.predictions, columns, dialect="spark")
        return server.with_columns({name: table.on_server(value) for name, value in added.items()})

    def _route(self, frame: Frame) -> Rows:
        return self.network.root.route(*self._cases(frame))

    def _cases(self, frame: Frame) -> tuple[Cases, int]:
        if not isinstance(frame, str | PathLike):
            with naming_query(self.history.query):
                return frame_cases(rows := as_table(frame), self.needed), len(rows)
        reading: Any = {"only_expected": True, "copying": True}
        with reopen(frame, self.schema, self.history, self.needed, **reading) as table:
            columns, unseen = checked_expressions(table, self.needed)
            rows = table.draw(columns)
        warn_of(unseen)
        return drawn_cases(rows, self.needed), len(rows)


def load(path: str | PathLike[str]) -> Model:
    """Read a model that `Model.save` or `dido-mine fit -o` wrote, in this release or an earlier.

    Nothing in the file is run. One that is damaged or was edited raises `DidoError`.

    Examples
    --------
    >>> model.save("model.json")
    >>> load("model.json")
    <Model of 'outcome': rules=3, conditions=2>
    """
    return Model(*model_file.load_parts(Path(path).expanduser()))


def _array(labels: Sequence[Label]) -> NDArray[Any]:
    return np.array(labels, dtype=object if isinstance(labels[0], str) else None)

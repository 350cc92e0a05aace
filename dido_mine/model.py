"""A model: a network of rules, with the schema that it reads and the story of its learning."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
from numpy.typing import NDArray

from dido_connectors.errors import DidoError
from dido_connectors.remote.addresses import engine_of
from dido_mine.data.apply_schema import expecting, expressions, naming_query
from dido_mine.export import Format
from dido_mine.export.printed import text
from dido_mine.export.printed.evaluation import Evaluation
from dido_mine.export.words import standalone
from dido_mine.outputs import replacing
from dido_mine.rules.conditions import Cases, Rows, is_missing
from dido_mine.rules.network import History, Network
from dido_mine.rules.schema import Column, Schema
from dido_mine.storage import model_file

if TYPE_CHECKING:
    import pandas as pd

    from dido_mine.estimator import DidoClassifier


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Rules that predict, print and export. `fit` learns one and `load` reads one."""

    schema: Schema
    network: Network
    history: History

    @property
    def n_conditions(self) -> int:
        return self.network.root.n_conditions

    @property
    def n_rows(self) -> int:
        """All the rows read, including those held out and those without an outcome."""
        return self.history.n_rows

    @cached_property
    def outcomes(self) -> NDArray[Any]:
        """The outcomes, in the order of the columns of `predict_proba`."""
        outcomes = self.network.outcomes
        return np.array(outcomes, dtype=object if isinstance(outcomes[0], str) else None)

    @cached_property
    def tested_columns(self) -> tuple[Column, ...]:
        """The only columns that prediction needs."""
        tested = self.network.root.columns
        return tuple(column for column in self.schema.features if column.name in tested)

    def predict(self, frame: Any) -> Any:
        """Each row's predicted outcome. Columns are found by name.

        A Spark DataFrame stays in Spark, and comes back with the `predict` command's columns.
        """
        if engine_of(frame) == "spark":
            return self._predict_in_spark(frame)
        return self.outcomes[self.network.predictions][self._route(frame)]

    def predict_proba(self, frame: "pd.DataFrame") -> NDArray[np.float64]:
        """(rows, outcomes): how often each outcome followed the rule that decides each row."""
        return self.network.rates.take(self._route(frame), axis=0)

    def apply(self, frame: "pd.DataFrame") -> Rows:
        """The number of the rule that decides each row, as printed."""
        return self._route(frame) + 1

    def explain(self, frame: "pd.DataFrame") -> NDArray[np.object_]:
        """For each row, the definition of the rule that decides it, which stands alone."""
        cases = self._cases(frame)
        places = self.network.root.route(cases, len(frame))
        reasons = self._definitions[places]
        whole = [is_missing(cases[c.name]) for c in self.tested_columns if not c.has_gaps]
        if (has_gap := np.any(whole, axis=0)).any():
            exact = standalone.definitions(self.schema, self.network, any_gaps=True)
            reasons[has_gap] = np.array(exact, dtype=object)[places[has_gap]]
        return reasons

    def evaluate(self, source: Any, *, by: str | None = None, **reading: Any) -> Evaluation:
        """Whether each rule holds on other rows. The source and `reading` are as for `fit`."""
        from dido_connectors.sources import open_table
        from dido_mine.data.census import take_census

        needed = [*self.tested_columns, self.schema.target]
        if self.schema.weight:
            needed.append(Column(self.schema.weight, "number", nominal=False))
        reading |= {
            "expect": expecting(self.source_columns(needed, reading.get("query"))),
            "only_expected": not (by or self.schema.group),
        }
        with naming_query(self.history.query), open_table(source, **reading) as table:
            census = take_census(table, self.schema, self.network, by)
        return Evaluation(self.schema, self.network, census)

    def source_columns(self, needed: Sequence[Column], query: str | None) -> Sequence[Column]:
        """The source's columns, as the fit read them. Under a query, they are the query's input."""
        return self.schema.queried if self.history.query and query else needed

    def rules(self) -> "pd.DataFrame":
        """The rules as a table: each one's whole definition, rows, rate, interval and lift."""
        import pandas as pd

        from dido_mine.export.table import rule_rows

        return pd.DataFrame(rule_rows(self.schema, self.network)).set_index("rule")

    def export(
        self, format: Format = "text", *, dialect: str = "duckdb", table: str = "cases"
    ) -> str:
        """The rules in one of the formats. `sql` is a SELECT from `table` in `dialect`."""
        # Imported here, since fitting and predicting have no use for them.
        from dido_mine.export import dot
        from dido_mine.export.printed import flat
        from dido_mine.export.programs import python, sql
        from dido_mine.export.table import as_csv, as_markdown

        match format:
            case "text":
                return str(self)
            case "flat":
                return flat.render(self.schema, self.network, self.history)
            case "csv":
                return as_csv(self.schema, self.network)
            case "markdown":
                return as_markdown(self.schema, self.network)
            case "python":
                return python.render(self.schema, self.network)
            case "dot":
                return dot.render(self.schema, self.network)
            case "sql":
                return sql.render(self.schema, self.network, dialect, table)
            case "html":
                # Imported here, since no other format needs Jinja.
                from dido_mine.export import html

                return html.report(self.schema, self.network, self.history, dialect, table)
        known = ", ".join(get_args(Format))
        raise DidoError(f"There is no format {format!r}. Choose one of {known}.")

    def to_json(self) -> str:
        """The contents of the model's file."""
        return model_file.dumps(self.schema, self.network, self.history)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model's file, whole or not at all."""
        with replacing(path) as draft:
            draft.write_text(self.to_json(), encoding="utf-8")

    def to_sklearn(self) -> "DidoClassifier":
        """A fitted classifier with these rules. Like the model, it finds columns by name."""
        from dido_mine.estimator import DidoClassifier

        return DidoClassifier.from_model(self)

    def __str__(self) -> str:
        return text.render(self.schema, self.network, self.history)

    def __repr__(self) -> str:
        target, n_rules = self.schema.target.name, self.network.root.n_rules
        return f"<Model of {target!r}: rules={n_rules}, conditions={self.n_conditions}>"

    def _repr_html_(self) -> str:
        from dido_mine.export import html

        return html.notebook(self.schema, self.network, self.history)

    @cached_property
    def _definitions(self) -> NDArray[np.object_]:
        return np.array(standalone.definitions(self.schema, self.network), dtype=object)

    def _predict_in_spark(self, frame: Any) -> Any:
        from dido_connectors.remote.spark import Spark
        from dido_connectors.remote.table import RemoteTable
        from dido_mine.data.categories import checked_expressions
        from dido_mine.data.frames import warn_of
        from dido_mine.export.programs.added import added_columns

        table = RemoteTable(server := Spark(frame))
        with naming_query(self.history.query):
            if not frame.isStreaming:
                warn_of(checked_expressions(table, self.tested_columns)[1])
            # The frame is lazy, and may give other rows than those that were just checked.
            columns = expressions(table, self.tested_columns)
        added = added_columns(self.network, columns, dialect="spark")
        return server.with_columns({name: table.on_server(value) for name, value in added.items()})

    def _route(self, frame: "pd.DataFrame") -> Rows:
        return self.network.root.route(self._cases(frame), len(frame))

    def _cases(self, frame: "pd.DataFrame") -> Cases:
        # Imported here, since printing and exporting have no use for Arrow.
        from dido_mine.data.frames import frame_cases

        with naming_query(self.history.query):
            return frame_cases(frame, self.tested_columns)


def load(path: str | PathLike[str]) -> Model:
    """Read a model that `Model.save` or `dido-mine fit -o` wrote."""
    return Model(*model_file.read(Path(path).expanduser()))

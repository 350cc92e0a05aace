"""`Labeller`: rounds of labelling for a DataFrame."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, Literal

import numpy as np
import pandas as pd

from dido_connectors.errors import DidoError
from dido_connectors.sources import open_table
from dido_mine.data.categories import as_label
from dido_mine.data.experiences import Experiences
from dido_mine.data.frames import frame_cases
from dido_mine.data.infer_schema import infer_schema
from dido_mine.data.repeats import scrambled
from dido_mine.exploration.labelling.rounds import ONE_IN, SAMPLE_ROWS, SKIPS, Round
from dido_mine.model import Model
from dido_mine.options import FitOptions, Names
from dido_mine.rules.network import Label, Rows
from dido_mine.rules.schema import Schema


class Labeller:
    """Chooses which rows of a pool are worth labelling, and learns rules from the labels.

    Parameters
    ----------
    pool : DataFrame
        The rows that could be labelled, without their outcomes. They are known by their index.
    labels : Series, optional
        Labels that are known already.
    seed, max_conditions, use, ignore, categorical, numeric, keep
        As for `fit`.

    Examples
    --------
    >>> pool = pd.DataFrame({"kg": range(1_000)})
    >>> labeller = Labeller(pool)
    >>> for _ in range(4):
    ...     rows = labeller.ask(20)
    ...     labeller.tell(rows["kg"] > 700)
    >>> len(labeller.labels)
    80
    """

    def __init__(
        self,
        pool: pd.DataFrame,
        labels: pd.Series | None = None,
        *,
        seed: int = 0,
        max_conditions: int | Literal["auto"] | None = "auto",
        use: Names = (),
        ignore: Names = (),
        categorical: Names = (),
        numeric: Names = (),
        keep: Names = (),
    ) -> None:
        if not isinstance(pool, pd.DataFrame) or pool.empty:
            raise DidoError("The pool must be a pandas DataFrame with some rows and columns.")
        if not pool.index.is_unique:
            raise DidoError("Rows are known by their index, which repeats. Use pool.reset_index().")
        self._pool, name = pool.copy(), "outcome"
        while name in pool:
            name += "_"
        columns: Any = {
            "use": use,
            "ignore": ignore,
            "categorical": categorical,
            "numeric": numeric,
        }
        self._options = FitOptions(
            None, name, seed=seed, max_conditions=max_conditions, keep=keep, **columns
        )
        self._schema = self._inferred()
        # By the index, so that the same rows are reserved in whatever order they come.
        self._order = scrambled(pd.util.hash_pandas_object(pool.index).to_numpy(), seed).argsort()
        self._is_reserved, self._is_asked, self._is_random = np.zeros((3, len(pool)), np.bool_)
        self._is_reserved[reserved := self._order[ONE_IN - 1 :: ONE_IN]] = True
        self._labels: dict[int, Label] = {}
        self._model: Model | None = None
        if labels is not None:
            self.tell(labels)
            # These are the very rows that would have been drawn, as by an earlier Labeller.
            # A few may have been skipped.
            lead = np.where(self._is_asked[reserved], 1, -3).cumsum()
            drawn = reserved[: lead.argmax() + 1] if lead.max(initial=0) >= 3 else reserved[:0]
            self._is_asked[drawn] = self._is_random[drawn] = True

    def ask(self, n: int = 30) -> pd.DataFrame:
        """The next `n` rows to label, or all that are left. No row is ever given twice."""
        if not isinstance(n, Integral) or n < 0:
            raise DidoError(f"Cannot ask for {n!r} rows. Give a whole number, 0 or more.")
        rows, this = self._round(n)
        chosen, at_random = (rows[places] for places in this.choose(n))
        self._is_asked[chosen] = self._is_asked[at_random] = self._is_random[at_random] = True
        # Mixed, so that whoever labels them cannot tell which will judge the rules.
        mixed = np.random.default_rng(self._options.seed).permutation(np.append(chosen, at_random))
        return self._pool.iloc[mixed].copy()

    def tell(self, labels: pd.Series | Mapping[Any, Any]) -> None:
        """Give labels for any rows of the pool. A new one corrects the old, and NaN removes it."""
        labels = pd.Series(labels) if isinstance(labels, Mapping) else labels
        if not isinstance(labels, pd.Series):
            raise DidoError("Give the labels as a Series, with the index of their rows.")
        rows = self._pool.index.get_indexer(labels.index)
        if (rows < 0).any():
            raise DidoError(f"The pool has no row {labels.index[rows < 0].tolist()[0]!r}.")
        if not self._labels and self._names_outcome(labels, rows):
            self._options = replace(self._options, target=str(labels.name))
            self._schema = self._inferred()
        self._is_asked[rows], self._model = True, None
        for row, label, is_skipped in zip(
            rows.tolist(), labels.tolist(), labels.isna(), strict=True
        ):
            self._labels.pop(row, None)
            if not is_skipped and str(label).strip() not in SKIPS:
                self._labels[row] = (
                    as_label(label) if isinstance(label, int | float) else str(label).strip()
                )

    @property
    def labels(self) -> pd.Series:
        """All the labels so far, with the index of their rows."""
        index = self._pool.index[list(self._labels)]
        return pd.Series(list(self._labels.values()), index, name=self._options.target)

    @property
    def model(self) -> Model:
        """The rules for the whole pool, with their accuracy on the random rows."""
        if not self._labels:
            raise DidoError("There are no labels yet. Use ask, and then tell.")
        if self._model is None:
            with open_table(self._pool) as table:
                self._model = self._round(0)[1].model(table, "a data frame")
        return self._model

    def __repr__(self) -> str:
        return f"<Labeller: rows={len(self._pool)}, labels={len(self._labels)}>"

    def _names_outcome(self, labels: pd.Series, rows: Rows) -> bool:
        """`rows["kg"] > 5` is named after a feature, but `rows["truth"]` is that very column."""
        if not isinstance(name := labels.name, str):
            return False
        if name not in self._pool:
            return True
        is_given = labels.notna().to_numpy()
        return self._pool[name].iloc[rows[is_given]].tolist() == labels[is_given].tolist()

    def _inferred(self) -> Schema:
        with open_table(self._pool) as table:
            return infer_schema(table, self._options, has_target=False)

    def _round(self, n_wanted: int) -> tuple[Rows, Round]:
        """With the place in the pool of each of its rows."""
        n_sampled = min(len(self._pool), SAMPLE_ROWS + int(self._is_asked.sum()) + n_wanted)
        rest = self._order[n_sampled:]
        rows = np.append(self._order[:n_sampled], rest[self._is_asked[rest]])
        features = self._schema.features
        cases = frame_cases(self._pool.iloc[rows], features)
        asked = np.flatnonzero(self._is_asked[rows]).tolist()
        return rows, Round(
            self._schema,
            Experiences.unanswered(cases, len(rows), features),
            n_sampled,
            len(self._pool),
            self._is_reserved[rows],
            self._is_asked[rows],
            self._is_random[rows],
            {place: self._labels[rows[place]] for place in asked if rows[place] in self._labels},
            self._options,
        )

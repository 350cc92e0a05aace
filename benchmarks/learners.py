"""The learners under comparison. Each is built for a table, and can say how large it grew."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from c50py import C5RulesClassifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier
from wittgenstein import RIPPER

from dido_mine import DidoClassifier


@dataclass(frozen=True)
class Learner:
    build: Callable[[], Any]
    n_conditions: Callable[[Any], int]
    two_outcomes_only: bool = False


class Ripper:
    """wittgenstein's RIPPER, with the rarer outcome as the one that its rules describe."""

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> Ripper:
        self.outcomes = pd.Series(y).value_counts().index.to_numpy()
        self.learner = RIPPER(random_state=0)
        self.learner.fit(self._plain(X), y, pos_class=self.outcomes[1])
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self.outcomes[np.array(self.learner.predict(self._plain(X)), int)]

    @staticmethod
    def _plain(X: pd.DataFrame) -> pd.DataFrame:
        return X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), object))


def encoded(tree: Any) -> Any:
    encoder = OneHotEncoder(handle_unknown="ignore", max_categories=41, sparse_output=False)
    text = make_column_selector(dtype_exclude="number")
    return make_pipeline(make_column_transformer((encoder, text), remainder="passthrough"), tree)


def tuned_tree() -> Any:
    sizes = {"max_leaf_nodes": [4, 8, 16, 32, 64, 128, 256, 512]}
    return encoded(GridSearchCV(DecisionTreeClassifier(random_state=0), sizes, cv=KFold(5)))


def dido(cap: int | None) -> Learner:
    return Learner(lambda: DidoClassifier(max_conditions=cap), lambda model: model.n_conditions_)


LEARNERS = {
    "dido": dido(None),
    "dido@16": dido(16),
    "cart@16": Learner(
        lambda: encoded(DecisionTreeClassifier(max_leaf_nodes=17, random_state=0)),
        lambda model: model[-1].get_n_leaves() - 1,
    ),
    "cart-cv": Learner(tuned_tree, lambda model: model[-1].best_estimator_.get_n_leaves() - 1),
    "c50py": Learner(
        C5RulesClassifier, lambda model: sum(len(rule.conditions) for rule in model.rules_)
    ),
    "ripper": Learner(Ripper, lambda model: model.learner.ruleset_.count_conds(), True),
}

"""Models and tables whose right answers are known without the learner."""

import numpy as np
import pandas as pd

from dido_mine import Model
from dido_mine.objectives.classes import Classes
from dido_mine.rules.history import History
from dido_mine.rules.network import Network, OneOf, Rule, Threshold
from dido_mine.rules.schema import Column, Schema


def number(name):
    return Column(name, "number", nominal=False)


def text(name):
    return Column(name, "text", nominal=True)


def model_of(root, features, learned, held_out=None, outcomes=("No", "Yes"), costs=None):
    learned = np.array(learned, dtype=float)
    held_out = np.zeros_like(learned) if held_out is None else np.array(held_out, dtype=float)
    return Model(
        Schema(tuple(features), text("churn")),
        Classes(outcomes, costs),
        Network(root, learned, held_out),
        History(int((learned + held_out).sum()), 0, (int(learned.sum()),), "every row drawn"),
    )


def churn_model():
    fiber = OneOf("internet", ("Fiber optic",))
    monthly = Rule(
        (OneOf("contract", ("Month-to-month",)),),
        (Rule((fiber, Threshold("tenure", "<=", 15.0))), Rule((fiber,))),
    )
    held_out = np.array([[101, 221], [197, 125], [347, 144], [907, 71]])
    features = [text("contract"), text("internet"), number("tenure"), number("age")]
    return model_of(Rule((), (monthly,)), features, 4 * held_out, held_out)


def customers():
    """One row for each rule of `churn_model`, in order."""
    return pd.DataFrame(
        {
            "contract": ["Month-to-month"] * 3 + ["Two year"],
            "internet": ["Fiber optic", "Fiber optic", "DSL", None],
            "tenure": [15, None, 2, 40],
            "age": [30, 40, 50, 60],
        }
    )


def loans(n_rows=600, seed=0):
    """Mixed columns with gaps. The outcome follows `income` and `region` without noise."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "income": rng.integers(10, 90, n_rows) + 0.5,
            "region": rng.choice(["north", "south", "east", "west"], n_rows),
            "age": rng.integers(18, 80, n_rows),
            "owner": rng.random(n_rows) < 0.5,
            "opened": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(rng.integers(0, 90, n_rows), "D"),
        }
    )
    frame.loc[rng.random(n_rows) < 0.05, "income"] = np.nan
    frame.loc[rng.random(n_rows) < 0.05, "region"] = None
    late = (frame["income"] < 40) & frame["region"].isin(["north", "east"])
    return frame.assign(outcome=np.where(late, "late", "paid"))

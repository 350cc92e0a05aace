"""Find out when a black-box model raises an alarm, by putting at most 200 cases to it."""

from pathlib import Path

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from dido_mine import Domain, explore

ALARM = 0.25

cases = pd.read_parquet(Path(__file__).with_name("cases.parquet"))
occupants = cases[["impact_kmh", "seatbelt", "frontal", "sex", "age"]]
black_box = make_pipeline(
    make_column_transformer(
        (OneHotEncoder(), ["impact_kmh", "seatbelt", "frontal", "sex"]), remainder="passthrough"
    ),
    GradientBoostingClassifier(n_estimators=30, random_state=0),
).fit(occupants, cases["outcome"] == "dead")


def assess(occupant):
    risk = black_box.predict_proba(pd.DataFrame([occupant]))[0, 1]
    return "alarm" if risk > ALARM else None


theory = explore(Domain(occupants, {"assess": assess}), max_experiments=200)
print(theory)

# This box is cheap enough to ask about everyone, which shows how good the theory is.
alarms = black_box.predict_proba(occupants)[:, 1] > ALARM
expected = theory.predict("assess", occupants) == "alarm"
print(f"It alarms for {alarms.sum():,} of {len(occupants):,} occupants.")
print(f"Occupants on whom the theory is wrong: {(alarms != expected).sum()}")

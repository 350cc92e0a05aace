"""Rules in a scikit-learn pipeline: derive a column, choose a size, and print the result."""

from pathlib import Path

import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from dido_mine import DidoClassifier


def add_vehicle_age(cases: pd.DataFrame) -> pd.DataFrame:
    return cases.assign(vehicle_age=cases["year"] - cases["model_year"])


cases = pd.read_parquet(Path(__file__).with_name("cases.parquet"))
X_train, X_test, y_train, y_test = train_test_split(
    cases.drop(columns="outcome"), cases["outcome"], stratify=cases["outcome"], random_state=0
)

# Text and missing values go in as they are: there is nothing to encode or impute.
pipeline = Pipeline([("derive", FunctionTransformer(add_vehicle_age)), ("rules", DidoClassifier())])
search = GridSearchCV(pipeline, {"rules__max_conditions": [3, 8]}, scoring="roc_auc", cv=2)
search.fit(X_train, y_train)

print(search.best_estimator_["rules"].model_)
risk = search.predict_proba(X_test)[:, 1]
print(f"AUC on the test rows: {roc_auc_score(y_test, risk):.2f}")

"""Find which settings make scikit-learn's logistic regression refuse to fit, in 250 tries."""

import warnings

from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression

from dido_mine import Domain, explore

X, y = load_iris(return_X_y=True)
SETTINGS = {
    "solver": ["lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga"],
    "dual": [False, True],
    "fit_intercept": [False, True],
    "n_classes": (1, 3),
    "C": (-0.2, 2.0),
    "tol": (0.001, 0.1),
}


def fit(settings):
    settings = dict(settings)
    rows = y < settings.pop("n_classes")
    with warnings.catch_warnings(action="ignore"):
        LogisticRegression(**settings, max_iter=20).fit(X[rows], y[rows])
    return "fits"


domain = Domain(SETTINGS, {"fit": fit})
print(explore(domain, max_experiments=250, repeatable=True, catch=ValueError))

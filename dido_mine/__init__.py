"""Turn a table of cases into a few rules a person can read."""

# scikit-learn alone takes longer to load than most commands take to run.
lazy from dido_connectors.errors import DidoError
lazy from dido_mine.api import find, fit
lazy from dido_mine.data.frames import UnseenValuesWarning
lazy from dido_mine.estimator import DidoClassifier, DidoRegressor
lazy from dido_mine.exploration.domain import Domain
lazy from dido_mine.exploration.labelling.labeller import Labeller
lazy from dido_mine.exploration.theory import Theory, explore
lazy from dido_mine.model import Model, load

__all__ = [
    "DidoClassifier",
    "DidoError",
    "DidoRegressor",
    "Domain",
    "Labeller",
    "Model",
    "Theory",
    "UnseenValuesWarning",
    "explore",
    "find",
    "fit",
    "load",
]
__version__ = "0.2.0"

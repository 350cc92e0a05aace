"""Turn a table of cases into a few rules a person can read."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dido_connectors.errors import DidoError
    from dido_mine.api import fit
    from dido_mine.data.frames import UnseenValuesWarning
    from dido_mine.estimator import DidoClassifier
    from dido_mine.exploration.domain import Domain
    from dido_mine.exploration.explore import explore
    from dido_mine.exploration.theory import Theory
    from dido_mine.model import Model, load

__all__ = [
    "DidoClassifier",
    "DidoError",
    "Domain",
    "Model",
    "Theory",
    "UnseenValuesWarning",
    "explore",
    "fit",
    "load",
]

# Imported on first use: scikit-learn alone takes longer to load than most commands take to run.
_HOMES = {
    "DidoClassifier": "dido_mine.estimator",
    "DidoError": "dido_connectors.errors",
    "Domain": "dido_mine.exploration.domain",
    "Model": "dido_mine.model",
    "Theory": "dido_mine.exploration.theory",
    "UnseenValuesWarning": "dido_mine.data.frames",
    "explore": "dido_mine.exploration.explore",
    "fit": "dido_mine.api",
    "load": "dido_mine.model",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})

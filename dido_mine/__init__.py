"""Turn a table of cases into a few rules a person can read."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dido_connectors.errors import DidoError as DidoError
    from dido_mine.api import find as find
    from dido_mine.api import fit as fit
    from dido_mine.data.frames import UnseenValuesWarning as UnseenValuesWarning
    from dido_mine.estimator import DidoClassifier as DidoClassifier
    from dido_mine.estimator import DidoRegressor as DidoRegressor
    from dido_mine.exploration.domain import Domain as Domain
    from dido_mine.exploration.labelling.labeller import Labeller as Labeller
    from dido_mine.exploration.theory import Theory as Theory
    from dido_mine.exploration.theory import explore as explore
    from dido_mine.model import Model as Model
    from dido_mine.model import load as load

    __version__: str

# Imported on first use: scikit-learn alone takes longer to load than most commands take to run.
_HOMES = {
    "DidoClassifier": "dido_mine.estimator",
    "DidoError": "dido_connectors.errors",
    "DidoRegressor": "dido_mine.estimator",
    "Domain": "dido_mine.exploration.domain",
    "Labeller": "dido_mine.exploration.labelling.labeller",
    "Model": "dido_mine.model",
    "Theory": "dido_mine.exploration.theory",
    "UnseenValuesWarning": "dido_mine.data.frames",
    "explore": "dido_mine.exploration.theory",
    "find": "dido_mine.api",
    "fit": "dido_mine.api",
    "load": "dido_mine.model",
}
__all__ = list(_HOMES)


def _attribute(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("dido-mine")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


if not TYPE_CHECKING:  # Or a type checker would accept any name.
    __getattr__ = _attribute


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})

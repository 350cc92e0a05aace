"""Earlier versions of the model file, as the present one."""

import shlex
from contextlib import suppress
from typing import Any

from dido_mine.rules.schema import lowered


def from_version_1(document: dict[str, Any]) -> dict[str, Any]:
    """Whatever is out of shape is left for the checks that follow to name."""
    with suppress(AttributeError, KeyError, TypeError, ValueError):
        for column in (*document["schema"]["features"], document["schema"]["target"]):
            # A spelling was its form alone, and 40% was 40.
            percent = "points" if column["kind"] == "number" else None
            column["spelling"] = {"form": column.get("spelling", ""), "percent": percent}
            column["merged"] = [[lowered(key), label] for key, label in column.get("merged", [])]
    with suppress(AttributeError, LookupError, TypeError, ValueError):
        words = shlex.split(document["history"]["command"])
        document["history"]["query"] = words[words.index("--query") + 1]
    return document

"""A definition cut into its conditions, so that the page can set each apart."""

import re
from typing import NamedTuple

_QUOTED = r'"(?:\\.|[^"\\])*"'
_OR_MISSING = " or missing)"


class Option(NamedTuple):
    words: str
    or_missing: bool


def terms(definition: str) -> list[list[Option]]:
    """The terms that must all hold, each as the options of which one must."""
    found = []
    for term in _split(definition, " AND "):
        options = _split(term[1:-1], " OR ") if len(_split(term, " OR ")) > 1 else [term]
        found.append(list(map(_option, options)))
    return found


def _option(words: str) -> Option:
    if words.endswith(_OR_MISSING):
        return Option(words[1 : -len(_OR_MISSING)], or_missing=True)
    return Option(words, or_missing=False)


def _split(words: str, keyword: str) -> list[str]:
    """A name or value that holds a keyword is always in quotes, so any other is ours."""
    return re.findall(rf"(?:^|{keyword})((?:{_QUOTED}|(?!{keyword}).)+)", words)

"""Users' own text, shown so that it can pass neither for our words nor for terminal commands."""

import re

TERMINAL_CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f]")
"""The control characters, except the tab and the line feed."""
_KEYWORDS = frozenset(
    {"always", "and", "else", "false", "if", "in", "is", "missing", "not", "or", "then", "true"}
)
_PLAIN_WORDS = re.compile(r"\w[\w.+/%-]*( \w[\w.+/%-]*)*")
_NUMBER = re.compile(r"[\d.]+(e[+-]?\d+)?|inf|nan", re.IGNORECASE)


def printable(text: str) -> str:
    """`text` on one line, with control and invisible characters spelled as escapes."""
    return "".join(
        char if char.isprintable() else char.encode("unicode_escape").decode() for char in text
    )


def quoted(text: str) -> str:
    """Plain words as they are, and anything else in double quotes."""
    plain = _PLAIN_WORDS.fullmatch(text) and not _NUMBER.fullmatch(text)
    if plain and _KEYWORDS.isdisjoint(text.lower().split()):
        return text
    return '"' + printable(text.replace("\\", "\\\\").replace('"', '\\"')) + '"'

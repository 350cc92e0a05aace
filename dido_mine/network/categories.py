"""Which learned category a value means, and whether the fit saw it at all.

The Python export copies `category`, so this module needs only the standard library.
"""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from dido_connectors.spelling import PADDING, is_number

MAX_SEEN = 10_000
"""The most categories of one column that a model remembers."""
DIGEST_LENGTH = 6
"""So short that many values share each digest, and so long that few unseen values find one."""
WHOLE_CODE = "(?=.)0*([0-9]*)([.]0)?|(-[0-9]+)([.]0)?"


@dataclass(frozen=True)
class Seen:
    """What the fit saw of a column's categories, without their names."""

    digests: str | None
    """Of their keys, sorted and joined. None if there were too many."""
    singletons: float = 0.0
    """The share of rows whose category no other row had: how many new ones to expect."""
    twins: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """Each key that a named category shares with another, with the digests of them all."""
    has_numbers: bool = False
    """Whether some were numbers or booleans in writing, which another source may have typed."""

    def __contains__(self, label: object) -> bool:
        return self.digests is None or digest(key_of(str(label))) in self._digests

    @property
    def n_categories(self) -> int:
        return len(self._digests)

    @cached_property
    def _digests(self) -> set[str]:
        return set(re.findall("." * DIGEST_LENGTH, self.digests or ""))


def lowered(text: str) -> str:
    """Letter by letter, as SQL engines do it."""
    return text.replace("\u0130", "i").lower().replace("\u03c2", "\u03c3")


@lru_cache(MAX_SEEN)
def key_of(text: str) -> str:
    """What `Trial` shares with ` TRIAL`, and `02134` with `2134` and `2134.0`."""
    key = lowered(text.strip(PADDING))
    code = re.fullmatch(WHOLE_CODE, key)
    return code[1] or code[3] or "0" if code else key


@lru_cache(MAX_SEEN)
def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:DIGEST_LENGTH]


def category(
    cell: Any, labels: Mapping[str, str], twins: Mapping[str, Sequence[str]], has_numbers: bool
) -> str:
    """The label that a cell means, given those of some keys. Raises `ValueError` if in doubt."""
    text = str(cell)
    if not isinstance(cell, str):
        if not has_numbers:
            raise ValueError(cell)
        if text.lower() not in ("true", "false"):
            # A number has lost its zeros, so it is never exactly one of two twins.
            text = f"{int(cell)}.0" if float(cell).is_integer() else repr(float(cell))
            if any(is_number(key) and key != text == key.rstrip("0") for key in labels):
                raise ValueError(cell)
    key = key_of(text)
    if key in twins and digest(text) not in twins[key]:
        raise ValueError(cell)
    return labels.get(key, text)

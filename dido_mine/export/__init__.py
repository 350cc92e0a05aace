"""Renderings of a network, and the words and measures that they share."""

from typing import Literal, TypeAlias

Format: TypeAlias = Literal["text", "flat", "csv", "markdown", "sql", "python", "dot", "html"]

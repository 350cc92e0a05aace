"""Renderings of a network, one to a module, and the wording and figures that they share."""

from typing import Literal, TypeAlias

Format: TypeAlias = Literal["text", "flat", "csv", "markdown", "sql", "python", "dot", "html"]

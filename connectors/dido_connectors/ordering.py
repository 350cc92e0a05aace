"""The order in which people expect names that hold numbers."""

import re
from decimal import Decimal


def natural_order(text: str) -> tuple[list[str | Decimal], str]:
    """A sort key that puts part-2 before part-10."""
    pieces = re.split("([0-9]+)", text)
    return [Decimal(piece) if place % 2 else piece for place, piece in enumerate(pieces)], text

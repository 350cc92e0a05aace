"""Addresses of servers, and keeping the secrets in them out of sight."""

import re
from typing import Any
from urllib.parse import unquote

_PASSWORD = re.compile(r"(?<=://)[^:/@\s]*:(\S*)@(?=[^@\s]*(?:\s|$))")
_SECRET_OPTION = re.compile(r"\b(?:\w*password|pwd|token)=('[^']*'|[^&;\s]*)", re.IGNORECASE)
POSTGRES_SCHEME = re.compile(r"^postgres(ql)?(\+\w+)?://", re.IGNORECASE)
"""SQLAlchemy adds its driver's name."""


def engine_of(source: Any) -> str | None:
    """The extra that a source needs, if it is not local."""
    if not isinstance(source, str):
        is_spark = any(kind.__module__.startswith("pyspark.sql") for kind in type(source).__mro__)
        return "spark" if is_spark else None
    if POSTGRES_SCHEME.match(source):
        return "postgres"
    return "spark" if source.lower().startswith("sc://") else None


def without_secrets(text: str, address: str | None = None) -> str:
    """`text`, less every password and token of `address`, or else of the addresses within it."""
    within = text if address is None else address.replace(" ", "%20")
    secrets = {*_PASSWORD.findall(within), *_SECRET_OPTION.findall(within)}
    # A driver that splits an address in the wrong place quotes only a part of its password.
    parts = {part for secret in secrets for part in re.split("[@/?:]", secret) if len(part) > 2}
    forms = {form for secret in secrets | parts for form in (secret, unquote(secret)) if form}
    for form in sorted(forms, key=len, reverse=True):
        text = text.replace(form, "***")
    return text

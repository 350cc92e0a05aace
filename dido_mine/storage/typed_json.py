"""Dataclasses to JSON values and back, checked against their annotations.

Only the annotations choose which classes are built: nothing in the data can name another.
"""

import re
from collections.abc import Callable
from dataclasses import MISSING, fields, is_dataclass
from datetime import datetime
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

_annotations: Callable[[Any], dict[str, Any]] = cache(get_type_hints)
_NUMBERS = tuple[float, ...]
_TAG = "type"
"""The key that says which dataclass of a union an object is."""


class Mismatch(ValueError):
    """Data that does not fit its annotation. The message says where."""


def encode(value: Any, annotation: Any) -> Any:
    if is_dataclass(value):
        hints = _annotations(type(value))
        tag = {_TAG: type(value).__name__} if len(_dataclasses(annotation)) > 1 else {}
        return tag | {name: encode(getattr(value, name), hint) for name, hint in hints.items()}
    if annotation == _NUMBERS:
        return value
    if isinstance(value, tuple):
        item_type = get_args(annotation)[0] if get_origin(annotation) is tuple else None
        return [encode(item, item_type) for item in value]
    return value.isoformat() if isinstance(value, datetime) else value


def decode(data: Any, annotation: Any, where: str) -> Any:
    if annotation == _NUMBERS and isinstance(data, list) and {*map(type, data)} == {float}:
        return tuple(data)  # There may be a million counts.
    if isinstance(data, str) and re.search("[\ud800-\udfff]", data):
        raise Mismatch(f"{where} is not valid Unicode")
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return _decode_union(data, annotation, where)
    if origin is Literal and data in arguments:
        return data
    if origin is tuple and isinstance(data, list):
        types = arguments[:1] * len(data) if ... in arguments else arguments
        if len(types) == len(data):
            return tuple(decode(item, types[n], f"{where}[{n}]") for n, item in enumerate(data))
    if is_dataclass(annotation) and isinstance(data, dict):
        return _decode_dataclass(data, annotation, where)
    if annotation in (str, bool, int, float, NoneType) and type(data) is annotation:
        return data
    try:
        if annotation is float and type(data) is int:
            return float(data)
        if annotation is datetime and not (time := datetime.fromisoformat(data)).tzinfo:
            return time
    except (OverflowError, TypeError, ValueError) as error:
        raise _unexpected(data, where) from error
    raise _unexpected(data, where)


def _decode_dataclass(data: dict[str, Any], cls: Any, where: str) -> Any:
    hints = _annotations(cls)
    if unknown := sorted(data.keys() - hints.keys()):
        raise Mismatch(f"{where} has the unknown key {unknown[0]!r:.40}")
    for field in fields(cls):
        if field.name not in data and field.default is field.default_factory is MISSING:
            raise Mismatch(f"{where} lacks {field.name!r}")
    return cls(**{key: decode(item, hints[key], f"{where}.{key}") for key, item in data.items()})


def _decode_union(data: Any, union: Any, where: str) -> Any:
    if len(classes := _dataclasses(union)) > 1 and isinstance(data, dict):
        for cls in classes:
            if data.get(_TAG) == cls.__name__:
                return decode({key: data[key] for key in data if key != _TAG}, cls, where)
        raise _unexpected(data.get(_TAG), f"{where}.{_TAG}")
    for option in get_args(union):
        try:
            return decode(data, option, where)
        except Mismatch:
            continue
    raise _unexpected(data, where)


def _dataclasses(union: Any) -> list[Any]:
    return [option for option in get_args(union) if is_dataclass(option)]


def _unexpected(data: Any, where: str) -> Mismatch:
    return Mismatch(f"{where} cannot be {data!r:.40}")

"""Outputs are written whole or not at all, and never over an input."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dido_connectors.errors import DidoError
from dido_connectors.waiting import TEMPORARY

type AnyPath = str | os.PathLike[str]


@contextmanager
def replacing(path: AnyPath, inputs: Iterable[AnyPath] = ()) -> Iterator[Path]:
    """A temporary path to write to, which takes the place of `path` if all goes well."""
    final = check_output(path, inputs)
    # Beside the output, since a move is atomic only within one file system.
    partial = final.parent / f".dido-{secrets.token_hex(6)}.partial"
    TEMPORARY.append(partial)
    try:
        with _writing(path):
            partial.touch(exist_ok=False)
            if final.exists():
                shutil.copymode(final, partial)
            yield partial
            with partial.open("r+b") as written:
                os.fsync(written.fileno())
            partial.replace(final)
    finally:
        with suppress(OSError):
            partial.unlink()


def write_text(path: AnyPath, text: str, inputs: Iterable[AnyPath] = ()) -> None:
    with replacing(path, inputs) as draft:
        draft.write_bytes(text.encode())


def check_output(path: AnyPath, inputs: Iterable[AnyPath] = ()) -> Path:
    """The file that writing to `path` would make. Ask before long work, since it touches none."""
    final = _resolved(path)
    with _writing(path):
        if not final.parent.is_dir():
            raise DidoError(f"Cannot write {path}: there is no folder {final.parent}.")
        if final.exists():
            if not final.is_file():
                raise DidoError(f"Cannot write {path}: it is not an ordinary file. Name a file.")
            if any(file.exists() and final.samefile(file) for file in map(_resolved, inputs)):
                raise DidoError(f"Cannot write {path}: it is an input. Choose another name.")
        if not os.access(final.parent, os.W_OK | os.X_OK):
            raise DidoError(f"Cannot write {path}: the folder {final.parent} is read-only.")
    return final


def _resolved(path: AnyPath) -> Path:
    return Path(os.path.realpath(Path(path).expanduser()))


@contextmanager
def _writing(path: AnyPath) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DidoError(f"Cannot write {path}: {error.strerror or error}.") from error

"""Outputs are written whole or not at all, and never over an input."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from dido_connectors.errors import DidoError

PathLike: TypeAlias = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[Path]:
    """A temporary path to write to, which takes the place of `path` if all goes well."""
    final = Path(os.path.realpath(Path(path).expanduser()))
    # Beside the output, since a move is atomic only within one file system.
    partial = final.parent / f".dido-{secrets.token_hex(6)}.partial"
    try:
        _refuse_unfit(path, final, inputs)
        partial.touch(exist_ok=False)
        if final.exists():
            shutil.copymode(final, partial)
        yield partial
        with partial.open("r+b") as written:
            os.fsync(written.fileno())
        partial.replace(final)
    except OSError as error:
        raise DidoError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            partial.unlink()


def _refuse_unfit(path: PathLike, final: Path, inputs: Iterable[PathLike]) -> None:
    if not final.parent.is_dir():
        raise DidoError(f"Cannot write {path}: there is no folder {final.parent}.")
    if not final.exists():
        return
    if not final.is_file():
        raise DidoError(f"Cannot write {path}: it is not an ordinary file. Name a file.")
    if any(Path(source).exists() and final.samefile(source) for source in inputs):
        raise DidoError(f"Cannot write {path}: it is an input. Choose another name.")

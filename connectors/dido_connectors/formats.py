"""Tells a file's format from its first bytes, which say more than its name, and unpacks it."""

import gzip
import os
import re
import shutil
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast

lazy import pyarrow as pa

from dido_connectors.engine import Engine
from dido_connectors.errors import DidoError, find_name, listed, option

STANDARD_INPUT = "-"
READABLE = {
    rb"PAR1(?![\w\s,;|])": "Parquet",
    rb".{8}DUCK..\0\0": "DuckDB",
    rb"\xd0\xcf\x11\xe0": "Excel",
    rb"SQLite format 3": "SQLite",
    rb"ARROW1\0|FEA1\0|\xff{4}": "Arrow",
    rb'(\xef\xbb\xbf)?\s*\{ *"': "JSON Lines",
    rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01[\0\x01]": "Stata",
    rb"\$FL[23]": "SPSS",
    rb"\0{12}\xc2\xea\x81\x60": "SAS",
    rb"HEADER RECORD\*{7}LIB": "SAS transport",
    rb"PK\x03\x04": "zip",
    rb"\x28\xb5\x2f\xfd": "zstd",
    rb"\x1f\x8b": "gzip",
}
REFUSED = {
    rb"(?i)\W*<(!doctype|html|table|head|body|meta|div|style|!--)\W": "a web page (HTML)",
    rb"\W*<\?xml": "XML",
    rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"': "a JSON document (not JSON Lines)",
    rb'(?:(?:#|//|```)[^\n]*\n\s*)+\{\s*"': "JSON beneath a comment or a fence",
    rb"%PDF": "a PDF document",
    rb"\{\\rtf": "an RTF document",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "an image",
    rb"ORC[\0-\x1f]": "an ORC file",
    rb"Obj\x01": "an Avro file",
    rb"\x89HDF": "an HDF5 file",
    rb"\x93NUMPY": "a NumPy array",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"(RD[XAB][23]\n)?X\n\0\0\0": "R data",
    rb"MATLAB \d": "a MATLAB file",
    rb"\0\x01\0\0Standard ": "an Access database",
    rb"\0{12}\xc2\xea\x81\x63": "a SAS catalog",
    rb"BZh\d1AY": "a bzip2 archive",
    rb"\xfd7zXZ": "an xz archive",
    rb"\x04\x22\x4d\x18": "an LZ4 archive",
    rb"7z\xbc\xaf": "a 7-Zip archive",
    rb"Rar!\x1a": "a RAR archive",
    rb".{257}ustar": "a tar archive",
}
ZIPPED = {
    r"xl/workbook\.\w+|application/vnd\.oasis\.opendocument\.spreadsheet.*": "Excel",
    r"word/document\.xml": "a Word document",
    r"ppt/presentation\.xml": "a PowerPoint presentation",
    r"application/vnd\.oasis\.opendocument\..*": "an OpenDocument file, but no spreadsheet",
    r"Index/Document\.iwa": "an Apple Numbers or Pages document",
}
"""Formats that are zip files, by a member's name or by the type that they declare."""
PACKED = ("zip", "zstd", "gzip")
NOT_DATA = re.compile(r"(?i)(.*/)?(__MACOSX/.*|\.[^/]+|(readme|licen[cs]e)(\.(txt|md|rst))?)|.*/")


def first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(512)


def format_of(path: Path) -> str:
    """One of `READABLE`, or `text`, which the readers of text take gzipped too."""
    if not (start := first_bytes(path)):
        raise DidoError(f"{path} is empty.")
    form = _named(start) or ("Parquet" if path.suffix.lower() == ".parquet" else "text")
    if form == "gzip":
        with _unpacking(path), gzip.open(path) as file:
            form = "gzip" if _named(file.read(512)) else "text"
    elif form == "zip":
        form = _zipped_format(path)
    if form not in (*READABLE.values(), "text"):
        remedies = {"archive": "Unpack it first.", "fence": "Remove every line that is no record."}
        advice = remedies.get(form.split()[-1], "Save it as CSV or Parquet.")
        raise DidoError(f"{path} is {form}, which cannot be read. {advice}")
    return form


def _named(start: bytes) -> str | None:
    signatures = (READABLE | REFUSED).items()
    return next((form for mark, form in signatures if re.match(mark, start, re.S)), None)


def _zipped_format(path: Path) -> str:
    if path.suffix.lower() in (".xlsx", ".xlsm", ".ods") and not zipfile.is_zipfile(path):
        return "Excel"  # Its reader has the better advice.
    with _unpacking(path), zipfile.ZipFile(path) as archive:
        marks = archive.namelist()
        if "mimetype" in marks:
            with archive.open("mimetype") as file:
                marks.append(file.read(200).decode(errors="replace"))
    found = (form for mark, form in ZIPPED.items() if any(re.fullmatch(mark, m) for m in marks))
    return next(found, "zip")


def is_stream(source: Any) -> bool:
    """Whether it is standard input or a pipe, which can be read only once."""
    if not isinstance(source, str | os.PathLike):
        return False
    return source == STANDARD_INPUT or (os.path.exists(source) and Path(source).is_fifo())  # noqa: PTH110


def saved(engine: Engine, source: Any) -> Path:
    if source != STANDARD_INPUT:
        with Path(source).open("rb") as pipe:
            return _copied(engine, pipe, Path(source).name)
    if sys.stdin.isatty():
        raise DidoError("The source - is standard input. Pipe a table into the command.")
    return _copied(engine, sys.stdin.buffer, "standard input")


def unpacked(engine: Engine, path: Path, form: str, table: str | None) -> tuple[Path, str | None]:
    """A temporary copy of what is packed; and `table`, unless it named that in a zip file."""
    with _unpacking(path):
        if form != "zip":
            with pa.input_stream(path, compression=form) as file:
                return _copied(engine, cast(IO[bytes], file), path.stem), table
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if not NOT_DATA.fullmatch(name)]
            if len(names) != 1 and table is None:
                raise DidoError(f"Give a {option('table')} of {path}. It holds {listed(names)}.")
            is_named = len(names) != 1 or table == names[0]
            name = find_name(table or "", names, "file") if is_named else names[0]
            with archive.open(name) as member:
                copy = _copied(engine, member, PurePosixPath(name).name)
            return copy, None if is_named else table


def _copied(engine: Engine, file: IO[bytes], name: str) -> Path:
    """Under its own name, as far as any system allows it, since notes name it."""
    (folder := engine.scratch_file("")).mkdir()
    path = folder / (re.sub(r"[^\w .-]", "_", name)[-100:].strip(". ") or "table")
    try:
        with path.open("wb") as copy:
            shutil.copyfileobj(file, copy, 1 << 20)
    except OSError as error:
        if not error.errno:
            raise
        raise engine.no_room(f"read {name}", error.strerror or str(error)) from error
    return path


@contextmanager
def _unpacking(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, RuntimeError) as error:
        if getattr(error, "errno", None):
            raise
        problem = f"Cannot unpack {path}: it is damaged, cut short or has a password."
        raise DidoError(f"{problem} Copy it again, or unpack it first.") from error

"""The labels file, which people edit in a spreadsheet. Lines are only ever added to its end."""

import csv
import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from dido_connectors.errors import DidoError, find_name
from dido_connectors.text.sheets import text_sheet
from dido_mine.exploration.labelling.rounds import SKIPS
from dido_mine.formatting import inert
from dido_mine.outputs import replacing
from dido_mine.rules.network import Label

ROW, PICK = "dido_row", "dido_pick"
CHOSEN, RANDOM = "chosen", "random"
MAX_BYTES = 200_000_000
MIN_USES = 3
"""A spelling that is typed so often is meant, however like another it is."""
_ID = re.compile("r[0-9a-f]{13}")


class Entry(NamedTuple):
    line: int
    id: int | None
    """None if its cell was spoilt, or the line was added by hand."""
    is_random: bool
    label: str
    cells: Mapping[str, str]


@dataclass
class LabelsFile:
    path: Path
    target: str
    header: Sequence[str] = ()
    entries: list[Entry] = field(default_factory=list)
    delimiter: str = ","
    encoding: str = "utf-8"
    contents: bytes = b""
    """As they were read."""

    @classmethod
    def read(cls, path: Path, target: str) -> LabelsFile:
        if path.suffix.lower() != ".csv":
            raise DidoError(f"The labels file must be a CSV file. End {path} in .csv.")
        if path.exists() and path.stat().st_size > MAX_BYTES:
            raise DidoError(f"{path} is too large for a labels file. Name another, or a new one.")
        if not path.exists() or not (contents := path.read_bytes()):
            return cls(path, target)
        if contents.startswith(b"PK\x03\x04"):
            raise DidoError(f"{path} is a workbook. Save it as CSV again.")
        sheet = text_sheet(path, None)
        rows = [(line, [cell.strip() for cell in cells]) for line, cells in sheet.rows]
        top, header = next((row for row in rows if ROW in map(str.lower, row[1])), (0, None))
        if header is None:
            problem = f"{path} has no column {ROW}, so it is not a labels file."
            raise DidoError(f"{problem} Put that column back, or name a new file.")
        header = [n.lower() if n.lower() in (ROW, PICK) else _as_typed(n) for n in header]
        try:
            target = find_name(target, header)
        except DidoError as error:
            raise DidoError(f"Cannot find the labels in {path}. {error}") from None
        if header.count(target) > 1:
            raise DidoError(f"{path} has two columns named {target!r}. Rename one of them.")
        entries = []
        # A title may stand above the header, and so may rows, if it was sorted with them.
        for line, cells in (row for row in rows if row[0] > top or any(map(_ID.fullmatch, row[1]))):
            if any(cells[len(header) :]):
                problem = f"Line {line:,} of {path} has more cells than there are headings."
                raise DidoError(f"{problem} Give that column a heading, or quote the cell.")
            named = defaultdict(str, zip(header, map(_as_typed, cells), strict=False))
            has_cells = sum(map(bool, cells)) > len(header) / 2  # A total has few.
            if named[ROW].lower() != ROW and (named[ROW] or (named[target] and has_cells)):
                id_ = int(named[ROW][1:], 16) if _ID.fullmatch(named[ROW].lower()) else None
                entries.append(
                    Entry(line, id_, named[PICK].lower() == RANDOM, named[target], named)
                )
        return cls(path, target, header, entries, sheet.delimiter, sheet.encoding, contents)

    def add(self, names: Sequence[str], rows: Iterable[tuple[int, str, Mapping[str, str]]]) -> None:
        """Each row is an identifier, how it was picked, and its cells in the columns `names`."""
        old = self.contents.decode(self.encoding)
        header = self.header or [*names, ROW, PICK, self.target]
        ending = next(iter(re.findall("\r\n?|\n", old)), "\r\n")
        text = io.StringIO(ending * (old[-1:] not in ("", "\r", "\n")), newline="")
        text.seek(0, io.SEEK_END)
        lines = [header] * (not self.header)
        for id_, pick, cells in rows:
            named = {name.strip(): cell for name, cell in cells.items()}
            named |= {ROW: f"r{id_:013x}", PICK: pick, self.target: ""}
            lines.append([named.get(name.strip(), "") for name in header])
        for values in lines:
            # The writer quotes only the line breaks of its own terminator.
            csv.writer(line := io.StringIO(), delimiter=self.delimiter).writerow(map(inert, values))
            text.write(line.getvalue().removesuffix("\r\n") + ending)
        added = text.getvalue()
        encoding = self.encoding
        # Excel takes a file for UTF-8 only if it starts with a byte order mark.
        is_plain = self.contents == old.encode() and old.isascii()
        if not added.isascii() and (
            is_plain or added.encode(encoding, "ignore").decode(encoding) != added
        ):
            encoding = "utf-8-sig"
        with replacing(self.path) as draft:
            draft.write_bytes((old + added).encode(encoding))
            if (self.path.read_bytes() if self.path.exists() else b"") != self.contents:
                raise DidoError(f"{self.path} was saved again meanwhile. Run the command again.")


def _as_typed(cell: str) -> str:
    """Without the apostrophe that kept it from being a formula."""
    return cell[1:] if cell.startswith("'") and inert(cell[1:]) == cell else cell


def meanings(labels: Iterable[str]) -> tuple[dict[str, Label], dict[str, str]]:
    """What each label as typed stands for; and for each one in doubt, what it may have meant."""
    counts, spellings = Counter(label for label in labels if label not in SKIPS), defaultdict(list)
    for label, _ in sorted(counts.items(), key=lambda item: (-item[1], item[0])):
        spellings[" ".join(label.casefold().split())].append(label)
    uses = {key: sum(counts[label] for label in typed) for key, typed in spellings.items()}
    meant: dict[str, Label] = {}
    doubts: dict[str, str] = {}
    for key, typed in spellings.items():
        usual = [
            other
            for other in uses
            if uses[key] < MIN_USES <= uses[other]
            and re.findall(r"\d+", other) == re.findall(r"\d+", key)
        ]
        nearest = get_close_matches(key, [u for u in usual if abs(len(u) - len(key)) < 2], 1, 0.65)
        nearest += (other for other in usual if sorted(other) == sorted(key))
        nearest += (
            other for other in usual if key.isalpha() and other.startswith(key) and len(key) == 1
        )
        if nearest:
            doubts |= dict.fromkeys(typed, spellings[nearest[0]][0])
        else:
            meant |= dict.fromkeys(typed, typed[0])
    if all(label.lower() in ("true", "false") for label in meant):
        meant = {label: label.lower() == "true" for label in meant}
    elif all(re.fullmatch(r"(0|-?[1-9]\d{0,14})([.,]0)?", label) for label in meant):
        meant = {label: int(re.split("[.,]", label)[0]) for label in meant}
    return meant, doubts

"""What the commands show: results on standard output, progress and errors on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from dido_connectors.remote.addresses import without_secrets
from dido_mine.formatting import TERMINAL_CONTROL, printable


def show(text: str) -> None:
    """Print for a reader, as well as the terminal's encoding allows."""
    encoding = sys.stdout.encoding or "utf-8"
    if not encoding.lower().startswith("utf"):
        text = text.replace("│", "|").encode(encoding, "backslashreplace").decode(encoding)
    # Flushed now, so that a closed pipe is met where it can be handled rather than at exit.
    print(text, flush=True)


def emit(text: str) -> None:
    """Print for a program, in UTF-8 and unaltered. A terminal gets no control characters."""
    if sys.stdout.isatty():
        text = TERMINAL_CONTROL.sub(lambda found: printable(found[0]), text)
    sys.stdout.buffer.write(f"{text}\n".encode())
    sys.stdout.buffer.flush()


def remark(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def complain(message: str) -> None:
    print(f"Error: {printable(without_secrets(' '.join(message.splitlines())))}", file=sys.stderr)


@contextmanager
def progress(first_step: str) -> Iterator[Callable[[str], None] | None]:
    """A function that shows the step under way, or None if nobody is watching."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(first_step)) as status:
        yield lambda step: status.update(Text(printable(step)))

"""The `dido-mine` command.

The library is imported lazily, so that `--help` starts at once.
"""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Sequence

from click import UsageError

from dido_connectors.errors import IN_COMMAND, DidoError
from dido_mine.cli.commands import app
from dido_mine.cli.terminal import INTERRUPTED, complain, watch_for_signals


def _trim_start_up(command: Sequence[str]) -> None:
    """Half a second that is ours to save only when the whole process is this command."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # Our products of matrices are small, and idle BLAS threads spin on cores that have other work.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # numba would import SciPy only to see whether it offers BLAS, which no kernel uses. The
    # committee of the other commands does need it.
    if command and command[0] in ("fit", "find"):
        sys.modules["scipy.linalg.cython_blas"] = None  # type: ignore[assignment]


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. Whatever a user can mend is told in one line."""
    if arguments is None:
        arguments = sys.argv[1:]
        _trim_start_up(arguments)
        watch_for_signals()
    # Being told to terminate unwinds as Ctrl-C does, and so removes the temporary files.
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    token = IN_COMMAND.set(True)
    try:
        return app(arguments or ["--help"], prog_name="dido-mine", standalone_mode=False) or 0
    except UsageError as error:
        complain(error.format_message())
        return error.exit_code
    except (DidoError, OSError) as error:
        complain(str(error))
        return 1
    except MemoryError:
        complain("Out of memory. Try fewer columns, or a smaller --max-rows.")
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED
    finally:
        IN_COMMAND.reset(token)
        signal.signal(signal.SIGTERM, usual)

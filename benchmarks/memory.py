"""The peak memory of a process, measured in the same way on every system."""

import threading
import time
from contextlib import suppress

import psutil

SECONDS_BETWEEN_LOOKS = 0.005


class Peak:
    """Watches a process, by default this one, from now until it ends."""

    def __init__(self, pid: int | None = None) -> None:
        self.megabytes = 0.0
        threading.Thread(target=self._watch, args=[psutil.Process(pid)], daemon=True).start()

    def _watch(self, process: psutil.Process) -> None:
        with suppress(psutil.NoSuchProcess):
            while True:
                self.megabytes = max(self.megabytes, process.memory_info().rss / 2**20)
                time.sleep(SECONDS_BETWEEN_LOOKS)

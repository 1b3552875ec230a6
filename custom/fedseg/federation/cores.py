"""Sharing a machine's cores among the sites on it. Left to torch, each takes them all and the threads fight."""

import os
import shutil
from functools import cached_property
from pathlib import Path

import psutil

from fedseg.federation.turns import Turns
from fedseg.files import write_atomically


def available_cores() -> int:
    physical = psutil.cpu_count(logical=False) or os.cpu_count() or 1
    return min(physical, len(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else physical


class CoreShare:
    """One site's part. Sites find each other in `folder`, so ask for `threads` only after all have passed the check."""

    def __init__(self, folder: Path, site_name: str, most_threads: int, fixed_threads: int | None) -> None:
        self._folder = folder
        self._most_threads = most_threads
        self._fixed_threads = fixed_threads
        self._presence = folder / f"{site_name}.pid"
        write_atomically(self._presence, str(os.getpid()).encode())

    @cached_property
    def threads(self) -> int:
        share = max(1, available_cores() // max(1, self._sites_alive()))
        return self._fixed_threads or min(share, self._most_threads)

    @cached_property
    def turns(self) -> Turns:
        """With more sites than cores, only as many compute at once as there are cores."""
        return Turns(self._folder, self._presence.stem, max(1, available_cores() // self.threads))

    def leave(self) -> None:
        self._presence.unlink(missing_ok=True)
        if not any(self._folder.glob("*.pid")):
            shutil.rmtree(self._folder, ignore_errors=True)

    def _sites_alive(self) -> int:
        return sum(psutil.pid_exists(int(path.read_text())) for path in self._folder.glob("*.pid"))

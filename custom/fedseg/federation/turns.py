"""Taking turns on a machine that has more sites than cores, so that all finish together and no core idles."""

import fcntl
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_POLL_SECONDS = 0.02
_STALE_SECONDS = 1  # A site that has not touched its note for this long is dead or stopped.
_TRIFLING_SECONDS = 0.2


class Turns:
    """One site's part. To compute it holds one of `slots` locks; while it waits, a note says how much work it has."""

    def __init__(self, folder: Path, site_name: str, slots: int) -> None:
        self._folder = folder
        self._note = folder / f"{site_name}.waiting-for-{slots}"  # Another count could not use all of our slots.
        self._slot_files = [folder / f"slot-{slot}.lock" for slot in range(slots)]
        self._step_seconds = 0.0

    @contextmanager
    def take(self, while_waiting: Callable[[], None], steps: int = 0) -> Iterator[Callable[[], None]]:
        """Yields what to call before each of the `steps`: it lets a site with far more work left go first."""
        step_began: float | None = None

        def give_way() -> None:
            nonlocal step_began, steps
            if step_began is not None:
                self._step_seconds += (time.monotonic() - step_began - self._step_seconds) / 2
            if self._should_give_way(steps):
                _unlock(slots)
                time.sleep(2 * _POLL_SECONDS)
                self._wait_for_one_of(slots, steps, while_waiting)
            step_began, steps = time.monotonic(), steps - 1

        self._folder.mkdir(parents=True, exist_ok=True)  # The temporary folder may have been cleaned meanwhile.
        with ExitStack() as files:
            slots = [files.enter_context(path.open("ab")) for path in self._slot_files]
            self._wait_for_one_of(slots, steps, while_waiting)
            try:
                yield give_way
            finally:
                _unlock(slots)

    def _should_give_way(self, steps_left: int) -> bool:
        """Only for twice the work, so that changes are few. Never to a long queue: a paused site keeps its memory."""
        waiting = list(self._seconds_waiting())
        if not (self._step_seconds and 0 < len(waiting) <= len(self._slot_files)):
            return False
        return max(waiting) > 2 * steps_left * self._step_seconds + _TRIFLING_SECONDS

    def _seconds_waiting(self) -> Iterator[float]:
        for note in self._folder.glob(f"*{self._note.suffix}"):
            with suppress(FileNotFoundError, ValueError):  # It is just being removed, or written.
                if time.time() - note.stat().st_mtime < _STALE_SECONDS:
                    yield float(note.read_text())

    def _wait_for_one_of(self, slots: Sequence[BinaryIO], steps_left: int, while_waiting: Callable[[], None]) -> None:
        """Plain flock: a try through filelock costs six times as much, which the working sites would feel."""
        self._note.write_text(str(steps_left * self._step_seconds))
        try:
            while True:
                for slot in slots:
                    with suppress(BlockingIOError):
                        fcntl.flock(slot, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        return
                while_waiting()
                time.sleep(_POLL_SECONDS)
                self._note.touch()
        finally:
            self._note.unlink(missing_ok=True)


def _unlock(slots: Sequence[BinaryIO]) -> None:
    """Closing them would not do, had the compiler forked meanwhile."""
    for slot in slots:
        fcntl.flock(slot, fcntl.LOCK_UN)

"""How far a run has come. The server publishes it, and the commands that follow a run show it."""

from pathlib import Path
from threading import Lock
from typing import Any, Literal

from pydantic import BaseModel

from fedseg.errors import FedsegError
from fedseg.files import write_json

STATUS_FILE = "status.json"
STATS_GROUP = "fedseg"  # Its heading in the admin console's `show_stats`.


class Interrupted(FedsegError):
    """A process died, and nothing is wrong with the run itself: a new job can continue it."""


class Status(BaseModel):
    phase: Literal["starting", "checking", "training", "scoring", "finished", "failed"] = "starting"
    rounds_done: int = 0
    rounds: int = 0
    sites: list[str] = []
    answered: int = 0  # Of the task that is open.
    round_sites: int = 0  # In the last finished round.
    loss: float | None = None
    validation_iou: float | None = None
    seconds_left: float | None = None
    notes: list[str] = []
    error: str | None = None
    interrupted: bool = False


class StatusBoard:
    """The server's status, mirrored to a file in the job's folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.current = Status()
        self._lock = Lock()  # Answers arrive on FLARE's threads.

    def update(self, **changes: Any) -> None:
        with self._lock:
            self.current = self.current.model_copy(update=changes)
            write_json(self.folder / STATUS_FILE, self.current.model_dump())


def read_status(job_folder: Path) -> Status:
    path = job_folder / STATUS_FILE
    return Status.model_validate_json(path.read_bytes()) if path.exists() else Status()

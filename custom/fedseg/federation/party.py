"""Where the server or a site keeps its files, in a kit and in the simulator."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import gettempdir
from typing import Self

from filelock import FileLock, Timeout
from nvflare.apis.fl_context import FLContext

from fedseg.errors import FedsegError
from fedseg.plan import Plan

SIMULATOR_JOB_ID = "simulate_job"
SERVER = "server"
RUN_VARIABLE = "FEDSEG_RUN"  # How `fedseg simulate` tells its processes of --out.
LAST_ERROR_FILE = "last_error.txt"


@dataclass(frozen=True)
class Party:
    name: str
    root: Path  # The kit, or the party's folder in the simulator's workspace.
    job_id: str

    @classmethod
    def of(cls, fl_ctx: FLContext) -> Self:
        workspace = fl_ctx.get_workspace()
        return cls(workspace.site_name, Path(workspace.get_root_dir()).resolve(), fl_ctx.get_job_id())

    @property
    def is_simulated(self) -> bool:
        return self.job_id == SIMULATOR_JOB_ID

    @property
    def run_folder(self) -> Path | None:
        """The --out of `fedseg simulate`, where that command started this party."""
        return Path(os.environ[RUN_VARIABLE]) if self.is_simulated and RUN_VARIABLE in os.environ else None

    @property
    def state_root(self) -> Path:
        """Outside the job's folder, which FLARE deletes."""
        return simulated_state(self.run_folder, self.name) if self.run_folder else self.root / "fedseg_state"

    def state_folder(self, plan: Plan) -> Path:
        return self.state_root if self.run_folder else self.state_root / (plan.run_name or self.job_id)

    @property
    def job_code(self) -> Path:
        return self.root / self.job_id / f"app_{self.name}" / "custom"

    @property
    def cache_root(self) -> Path:
        return self.root / "fedseg_cache"

    @property
    def meeting_place(self) -> Path:
        """A folder that all of this job's sites on this machine can see."""
        if self.is_simulated:
            return self.root.parent / "fedseg_cores"
        return Path(gettempdir()) / f"fedseg-{os.getuid()}-{self.job_id}"


def simulated_state(run_folder: Path, party_name: str) -> Path:
    return run_folder / "state" / party_name


@contextmanager
def locked(folder: Path, patience: float) -> Iterator[None]:
    """Hold `folder`, waiting up to `patience` seconds for a killed run's processes to go. Death releases it."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock", thread_local=False)
    try:
        lock.acquire(timeout=patience)
    except Timeout:
        raise FedsegError(f"{folder} is in use by a run that is still going. Wait for it, or stop it.") from None
    try:
        yield
    finally:
        lock.release()

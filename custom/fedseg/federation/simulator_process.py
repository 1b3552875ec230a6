"""FLARE's simulator as a child process that never outlives its parent: `python -m ... JOB WORKSPACE SITE...`."""

import logging
import os
import shlex
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from threading import Thread

import psutil
from nvflare import SimulatorRunner


def _end_with_parent(scratch: Path) -> None:
    os.read(0, 1)  # Returns when the parent closes the pipe, or is killed.
    logging.disable()  # FLARE would report what follows as errors.
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            child.kill()
    shutil.rmtree(scratch, ignore_errors=True)  # It holds a cache of frames.
    os._exit(1)


if __name__ == "__main__":
    job, workspace, *sites = sys.argv[1:]
    Thread(target=_end_with_parent, args=[Path(workspace).parent], daemon=True).start()
    sys.executable = shlex.quote(sys.executable)  # FLARE pastes it into a command line and splits that again.
    # Sites keep their process between tasks only if each has a thread.
    runner = SimulatorRunner(job, workspace, ",".join(sites), threads=len(sites), max_clients=len(sites))
    runner.run_process({})  # What `run` forks to do. The parent judges by the run's status, not by an exit code.

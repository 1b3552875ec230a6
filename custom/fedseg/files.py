"""Reading the files that users type, and writing files whole or not at all."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

from fedseg.errors import FedsegError


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise FedsegError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:
        raise FedsegError(f"{path} is not valid JSON: {error}. Mend it, and save it as UTF-8.") from error


def write_json(path: Path, content: Any) -> None:
    write_atomically(path, (json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n").encode())


def write_atomically(path: Path, content: bytes) -> None:
    """After a crash or a power cut, `path` holds either the old content or the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


@contextmanager
def staged_folder(destination: Path) -> Iterator[Path]:
    """Yield an empty folder that becomes `destination` if the block succeeds, and vanishes if it does not."""
    if destination.exists() and (not destination.is_dir() or any(destination.iterdir())):
        raise FedsegError(f"{destination} already exists and is not an empty folder. Remove it, or name another.")
    destination = destination.resolve()
    stage = destination.with_name(f".{destination.name}.{uuid4().hex[:8]}.partial")
    stage.mkdir(parents=True)
    try:
        yield stage
        if destination.exists():  # Keep the user's own folder: a shell may be in it.
            for entry in stage.iterdir():
                shutil.move(entry, destination)
        else:
            stage.replace(destination)
    finally:
        shutil.rmtree(stage, ignore_errors=True)

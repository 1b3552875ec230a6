"""Reading the files that users type, and writing files whole or not at all."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

import yaml

from fedseg.errors import FedsegError


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise FedsegError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:
        raise FedsegError(f"{path} is not valid JSON: {error}. Mend it, and save it as UTF-8.") from error


class _TextLoader(yaml.BaseLoader):
    """Leaves every value as text for pydantic to type: YAML's own rules read `no` as false and `010` as 8."""

    def construct_scalar(self, node: Any) -> Any:
        return None if node.style is None and node.value in ("", "~", "null") else node.value

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        for key, _ in node.value:
            if keys.count(key.value) > 1:
                raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


def parse_yaml(text: str | bytes, origin: str) -> Any:
    try:
        return yaml.load(text, _TextLoader)
    except yaml.YAMLError as error:
        raise FedsegError(f"{origin} is not valid YAML in UTF-8: {error}") from error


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

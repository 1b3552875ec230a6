"""A store for the server that stays inside its kit, wherever the kit is moved."""

from pathlib import Path

from nvflare.app_common.storages.filesystem_storage import FilesystemStorage


class KitStorage(FilesystemStorage):
    """FLARE's store takes only an absolute path. This one is relative to the kit, in which FLARE starts the server."""

    def __init__(self, folder: str = ".") -> None:
        super().__init__(root_dir=str(Path(folder).resolve()))

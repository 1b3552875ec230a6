"""Finding the file that an export names. Only files that were found are returned, so no name leads elsewhere."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path, PureWindowsPath

from fedseg_prep.pairing import plain


class FileIndex:
    def __init__(self, root: Path, files: Iterable[Path]) -> None:
        self.root, self.files = root, list(files)
        self._by_name, self._by_stem = defaultdict(list), defaultdict(list)
        for path in self.files:
            self._by_name[plain(path.name)].append(path)
            self._by_stem[plain(path.stem)].append(path)

    def matches(self, name: str, folder: str = "") -> list[Path]:
        """The files of that name, in any case, whose folders agree best with its own. It may lack its extension."""
        *folders, last = "", *PureWindowsPath(folder).parts, *PureWindowsPath(name).parts  # These take either slash.
        named = self._by_name.get(plain(last)) or self._by_stem.get(plain(last), [])

        def agreement(path: Path) -> tuple[int, bool]:
            own = path.relative_to(self.root).parts
            pairs = zip(reversed(("", *own[:-1])), reversed(folders), strict=False)
            depth = sum(1 for _ in takewhile(lambda pair: plain(pair[0]) == plain(pair[1]), pairs))
            return depth, last in (path.name, path.stem)

        ranks = {path: agreement(path) for path in named}
        best = max(ranks.values(), default=None)
        return [path for path in named if ranks[path] == best]

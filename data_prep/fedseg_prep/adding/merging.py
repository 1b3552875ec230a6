"""Moving staged frames into a site. No listed file is overwritten, so the new data list is the only change of state."""

import fcntl
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path, PurePosixPath

from fedseg.data.site import DATALIST, SPLITS, Annotation, Frame, Site
from fedseg.errors import FedsegError
from fedseg.files import read_json, write_json
from fedseg_prep.adding.placing import Member, place
from fedseg_prep.adding.twins import Twin, find_twins
from fedseg_prep.contact_sheet import write_contact_sheet
from fedseg_prep.split import Split
from fedseg_prep.wording import counted, some_of

LEAST_TO_MOST = tuple(map(Annotation, ("none", "point", "scribble", "box", "noisy", "full")))
"""How much each kind says. A label gives way to a later one that says at least as much."""


def add_to_site(folder: Path, stage: Path, staged: Sequence[Frame], split: Split) -> tuple[Site, list[str]]:
    with _locked(folder):
        old = Site.read(folder)
        files = _Files(stage, folder)
        members, notes = _merge(old, staged, files)
        before = [member.split for member in members]
        place(members, split)
        splits = {name: [member.frame for member in members if member.split == name] for name in SPLITS}
        site = replace(old, splits=splits, origin=None)

        replace(site, folder=stage).write_datalist()
        own_keys = {key: value for key, value in read_json(folder / DATALIST).items() if key != "origin"}
        try:
            files.move_in()
            write_contact_sheet(site)
            write_json(folder / DATALIST, own_keys | read_json(stage / DATALIST))
        finally:  # Whichever data list now stands, drop the files that only the other one names.
            for path in (_paths(old) | _paths(site)) - _paths(Site.read(folder)):
                (folder / path).unlink(missing_ok=True)
    moved = sum(was not in (None, member.split) for was, member in zip(before, members, strict=True))
    return site, notes + _notes_on_splits(site, moved)


class _Files:
    """Free names in the site for staged files."""

    def __init__(self, stage: Path, folder: Path) -> None:
        self.stage, self.folder = stage, folder
        self._sources: dict[str, str] = {}

    def claim(self, staged: str | None) -> str | None:
        if staged is None:
            return None
        path = PurePosixPath(staged)
        names = (str(path.with_stem(f"{path.stem}~{number}")) if number > 1 else staged for number in count(1))
        name = next(name for name in names if name not in self._sources and not (self.folder / name).exists())
        self._sources[name] = staged
        return name

    def claimed(self, frame: Frame, group: str | None) -> Frame:
        paths = {"image": self.claim(frame.image), "label": self.claim(frame.label)}
        return frame.model_copy(update=paths | {"group": group})

    def move_in(self) -> None:
        for name, staged in self._sources.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.stage / staged).rename(self.folder / name)


def _merge(site: Site, staged: Sequence[Frame], files: _Files) -> tuple[list[Member], list[str]]:
    members = {frame.image: Member(frame, name) for name in SPLITS for frame in site.splits[name]}
    twins = find_twins(site, files.stage, staged)
    patients = _known_patients(staged, twins)
    added, outcomes, namesakes = [], Counter[str](), set()
    for frame, twin in zip(staged, twins, strict=True):
        if twin is None:
            group = patients.get(frame.group, frame.group)
            added.append(Member(files.claimed(frame, group), is_newly_labelled=frame.is_labelled))
            if group and frame.image in members and members[frame.image].frame.group == group:
                namesakes.add(group)
            continue
        member = members[twin.frame.image]
        old = twin.frame
        if member.frame is not old or not _supersedes(frame, files.stage, old, site.folder):
            outcomes["left as they were"] += 1
            continue
        outcomes["given a new label in place of the old" if old.is_labelled else "given their first label"] += 1
        member.is_newly_labelled = not old.is_labelled
        if twin.is_exact:
            annotation = {"label": files.claim(frame.label), "annotation": frame.annotation, "boxes": frame.boxes}
            member.frame = old.model_copy(update=annotation)
        else:
            member.frame = files.claimed(frame, old.group)
    notes = [f"Added {counted(len(added), 'frame')} to the {len(site.frames)} in the site."]
    notes += [f"Already in the site, and {outcome}: {counted(n, 'frame')}." for outcome, n in outcomes.items()]
    notes += [
        f"{new or 'This import'} shares frames with {old}: taken as one patient." for new, old in patients.items()
    ]
    notes += [
        f"Warning: {group} already has other pictures under these names, yet all are taken as one patient's. "
        "If they are two, make the site anew, and give each import its own --group."
        for group in sorted(namesakes)
    ]
    return [*members.values(), *added], notes


def _supersedes(new: Frame, stage: Path, old: Frame, folder: Path) -> bool:
    if not new.is_labelled or new.annotation is not old.annotation:
        return LEAST_TO_MOST.index(new.annotation) > LEAST_TO_MOST.index(old.annotation)
    return new.boxes != old.boxes or (stage / str(new.label)).read_bytes() != (folder / str(old.label)).read_bytes()


def _known_patients(staged: Sequence[Frame], twins: Sequence[Twin | None]) -> dict[str | None, str]:
    """The groups that the site knows by another name. One shared picture, such as a title card, proves nothing."""
    shared = defaultdict(set)
    for frame, twin in zip(staged, twins, strict=True):
        if twin:
            shared[frame.group].add((twin.frame.group, twin.digest))
    patients = {}
    for group, pictures in shared.items():
        known, *others = {name for name, _ in pictures}
        if len(pictures) > 1 and known and known != group and not others:
            patients[group] = known
    return patients


def _notes_on_splits(site: Site, moved: int) -> list[str]:
    sides = Counter(group for frames in site.splits.values() for group in {frame.group for frame in frames})
    divided = sorted(group or "the frames of no patient" for group, number in sides.items() if number > 1)
    notes = [f"Split by frames, in natural order: {some_of(divided)}."] if divided else []
    if any(sides) and not divided:
        notes.append("Split by whole groups.")
    if moved:
        notes.append(
            f"Warning: moved {counted(moved, 'earlier frame')} to another split, so scores from before do not compare, "
            "and an earlier model may have seen what is now held out."
        )
    return notes


def _paths(site: Site) -> set[str]:
    return {path for frame in site.frames for path in (frame.image, frame.label) if path}


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """On the folder itself, which leaves no lock file in it."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise FedsegError(f"Another import is adding to {folder}. Let it end, then run this again.") from error
        yield
    finally:
        os.close(descriptor)

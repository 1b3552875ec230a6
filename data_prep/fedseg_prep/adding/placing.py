"""Which split each added frame goes to, so that a patient stays on one side and little moves."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import astuple, dataclass

from natsort import natsorted

from fedseg.data.site import SPLITS, Frame
from fedseg_prep.split import Split

NEEDED_FIRST = ("training", "test", "validation")


@dataclass
class Member:
    frame: Frame
    split: str | None = None
    """None until an added frame is placed."""
    is_newly_labelled: bool = False


def place(members: Sequence[Member], split: Split) -> None:
    """Give every member a split."""
    groups = defaultdict(list)
    for member in natsorted(members, key=lambda member: member.frame.image):
        groups[member.frame.group].append(member)
    _divide([member for member in groups.pop(None, []) if member.split is None], split)

    labelled = [group for group in groups.values() if any(member.frame.is_labelled for member in group)]
    fresh = [group for group in labelled if all(m.is_newly_labelled for m in group if m.frame.is_labelled)]
    is_divisible = max(astuple(split)) < 100
    if len(labelled) == 1 and is_divisible and (fresh or len(_splits_of(labelled[0])) > 1):
        if any(member.is_newly_labelled for member in labelled[0]):  # A lone patient can only be split by frames.
            _move(labelled[0], None)
            _divide([member for member in labelled[0] if member.frame.is_labelled], split)
    elif fresh:
        _deal(fresh, labelled, split)

    for group in groups.values():
        if not _splits_of(group):  # Unlabelled, so of use only in training.
            _move(group, "training" if split.training else "test" if split.test else "validation")
        _follow_neighbours(group)


def _deal(fresh: list[list[Member]], labelled: list[list[Member]], split: Split) -> None:
    """Give each patient whose first labels these are to the split that is furthest below its share."""
    for group in fresh:
        _move(group, None)
    if split.training < 100:  # Whole patients can now be held out, so one who was split by frames no longer is.
        for group in labelled:
            if len(_splits_of(group)) > 1:
                _move(group, "training")
    counts = Counter(name for group in labelled for name in _splits_of(group))
    shares = {name: getattr(split, name) for name in NEEDED_FIRST if getattr(split, name)}
    for group in fresh:
        empty = [name for name in shares if not counts[name]]
        shortfalls = {name: share * (counts.total() + 1) / 100 - counts[name] for name, share in shares.items()}
        chosen = empty[0] if empty else max(shortfalls, key=shortfalls.__getitem__)
        counts[chosen] += 1
        _move(group, chosen)


def _divide(members: Sequence[Member], split: Split) -> None:
    if members:
        divided, _ = split.divide([member.frame for member in members])
        names = [name for name in SPLITS for _ in divided[name]]
        for member, name in zip(members, names, strict=True):
            member.split = name


def _follow_neighbours(group: Sequence[Member]) -> None:
    current = next(member.split for member in group if member.split)
    for member in group:
        current = member.split = member.split or current


def _splits_of(group: Sequence[Member]) -> set[str]:
    return {member.split for member in group if member.split}


def _move(group: Sequence[Member], split: str | None) -> None:
    for member in group:
        member.split = split

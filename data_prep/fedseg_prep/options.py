"""Checks on the options that several commands take."""

from collections.abc import Sequence

from fedseg.errors import FedsegError, refuse_if_any, suggest


def checked_share(option: str, share: float) -> float:
    if not 0 <= share <= 1:
        raise FedsegError(f"{option} {share:g} is not a share. Give one from 0 to 1, such as 0.2 for 20%.")
    return share


def chosen(option: str, text: str | None, known: Sequence[str]) -> list[str]:
    """The names in a list with commas, in the order of `known`. All of them if the option was left out."""
    if text is None:
        return list(known)
    names = [name.strip() for name in text.split(",")]
    unknown = [f"'{name}' is unknown. {suggest(name, known)}" for name in names if name not in known]
    refuse_if_any(f"{option} {text} cannot be used:", unknown)
    return [name for name in known if name in names]

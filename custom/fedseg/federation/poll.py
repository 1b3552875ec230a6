"""One task's answers: who gave a good one, and why each of the others did not."""

from collections.abc import Callable
from typing import Any

from natsort import natsorted
from nvflare.apis.shareable import Shareable

from fedseg.errors import FedsegError, refuse_if_any
from fedseg.federation.protocol import ANSWERS, Refused, read_answer
from fedseg.federation.status import Interrupted

_LOST = "its process or its connection was lost"
_LONGEST_PAUSE = 5


def pause_between_requests(shortest: float, waited: float) -> float:
    """For idle sites, once a task has been open for `waited` seconds. It delays the next task by 5% at most.

    At a fixed pace their requests would cost the server the number of sites times the length of a round.
    """
    return max(shortest, min(_LONGEST_PAUSE, (waited - 10) / 20))


class Poll:
    """`absent` gives the sites that are not asked at all, with the reasons."""

    def __init__(self, sites: list[str], absent: dict[str, str], timeout: int) -> None:
        self.awaited = [site for site in sites if site not in absent]
        self.answers: dict[str, Any] = {}
        self.missing = absent | dict.fromkeys(self.awaited, f"it did not answer within {timeout} s")

    def receive(self, site: str, task_name: str, reply: Shareable, vet: Callable[[], None]) -> None:
        """`vet` sees to a well-formed reply, and may still raise `Refused`."""
        self.awaited = [other for other in self.awaited if other != site]
        try:
            answer = read_answer(reply, ANSWERS[task_name])
            vet()
        except Refused as reason:
            self.missing[site] = str(reason)
        else:
            self.answers[site] = answer
            del self.missing[site]

    def give_up(self) -> None:
        self.missing |= dict.fromkeys(self.awaited, _LOST)

    @property
    def reasons(self) -> list[str]:
        return [f"{site}: {reason}" for site, reason in natsorted(self.missing.items())]

    def require(self, quorum: int, what: str) -> None:
        if len(self.answers) < quorum:
            heading = f"{what} failed: it needs {quorum} sites, and got {len(self.answers)}."
            refuse_if_any(heading, self.reasons, Interrupted if _LOST in self.missing.values() else FedsegError)

"""Noticing that a site's job process is gone. FLARE never does if the site has restarted and logged in anew."""

import time

from nvflare.apis.fl_constant import ReturnCode
from nvflare.apis.fl_context import FLContext
from nvflare.apis.shareable import Shareable, make_reply

_TOPIC = "fedseg.ping"
_PING_EVERY = 5
LOST_AFTER = 60


def answer_pings(fl_ctx: FLContext) -> None:
    """At a site. FLARE calls the handler on a thread of its own, so a site that is training still answers."""
    fl_ctx.get_engine().register_aux_message_handler(_TOPIC, lambda topic, request, fl_ctx: make_reply(ReturnCode.OK))


class Liveness:
    def __init__(self) -> None:
        self._last_ping = time.monotonic()
        self._silent_since: dict[str, float] = {}

    def heard_from(self, site: str) -> None:
        self._silent_since.pop(site, None)

    def all_lost(self, sites: list[str], fl_ctx: FLContext) -> bool:
        """To be called again and again while waiting for `sites`."""
        now = time.monotonic()
        if not sites or now - self._last_ping < _PING_EVERY:
            return False
        replies = fl_ctx.get_engine().send_aux_request(sites, _TOPIC, Shareable(), _PING_EVERY, fl_ctx, optional=True)
        self._last_ping = time.monotonic()
        for site in sites:
            reply = (replies or {}).get(site)
            if isinstance(reply, Shareable) and reply.get_return_code() == ReturnCode.OK:
                self.heard_from(site)
            else:
                self._silent_since.setdefault(site, now)
        return all(now - self._silent_since.get(site, now) > LOST_AFTER for site in sites)

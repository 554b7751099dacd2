"""One request to a timestamp authority."""

import time
from functools import cache
from hashlib import sha256

from foreseal import __version__
from foreseal.ledger.roots import trusted_roots
from foreseal.ledger.tokens import BadTokenError, read_token, request_for
from foreseal.web import Address

_HEADERS = {"Content-Type": "application/timestamp-query", "User-Agent": f"foreseal/{__version__}"}
_MAX_RESPONSE_BYTES = 100_000


class Caller:
    """Any number of threads may use one."""

    def __init__(self, deadline: float) -> None:
        self._deadline = deadline
        self._roots = trusted_roots()
        self._address = cache(lambda url: Address(url, _HEADERS, _MAX_RESPONSE_BYTES))

    def stamp(self, url: str, message: bytes) -> tuple[bytes, bool]:
        """Return a checked response as it was sent, and whether it leads to a trusted root."""
        request, ends = request_for(message), time.monotonic() + self._deadline
        reply = self._address(url).post(request.as_bytes(), ends)
        if reply.status // 100 != 2:
            raise BadTokenError(f"HTTP {reply.status}")
        token = read_token(reply.content, sha256(message).hexdigest(), self._roots)
        if token.nonce != request.nonce:
            raise BadTokenError("its token answers another request")
        return reply.content, token.trusted

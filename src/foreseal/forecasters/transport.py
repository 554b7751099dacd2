"""One HTTP exchange, bounded in time and size. Nothing that comes out of it holds the key."""

import os
import re
import ssl
import time
from http.client import HTTPException
from typing import NamedTuple
from urllib.error import URLError
from urllib.request import HTTPHandler, HTTPSHandler, OpenerDirector, ProxyHandler, Request

from foreseal import __version__
from foreseal.background import in_background
from foreseal.errors import InputError
from foreseal.forecasters.faults import PassingError
from foreseal.forecasters.interface import NoAnswerError

MAX_REPLY_BYTES = 2_000_000
# Time for the socket to say first that it never connected, which is a fault of another kind.
_GRACE_SECONDS = 0.1
# Local servers take placeholder keys such as "x", which must not eat into replies.
_SHORTEST_REAL_KEY = 8


class Response(NamedTuple):
    status: int
    retry_after: str | None
    text: str


class Transport:
    """It uses urllib, which starts sooner than httpx and spends half the time on a call."""

    def __init__(self, url: str, key_env: str | None) -> None:
        self.url = url
        self._headers = {
            "Content-Type": "application/json",
            "User-Agent": f"foreseal/{__version__}",
        }
        self._key_pattern = None
        if key_env:
            key = _read_key(key_env)
            self._headers["Authorization"] = f"Bearer {key}"
            self._key_pattern = _spellings(key)
        # With no handler for redirects, the key goes to this URL alone.
        self._opener = OpenerDirector()
        self._opener.add_handler(ProxyHandler())
        self._opener.add_handler(HTTPHandler())
        if url.startswith("https"):
            self._opener.add_handler(HTTPSHandler(context=_trusted()))

    def post(self, body: bytes, ends: float) -> Response:
        """Exchange on a thread of its own, since a socket timeout does not bound a trickle."""
        exchange = in_background(self._exchange, body, ends)
        try:
            return exchange.result(max(ends - time.monotonic(), 0) + _GRACE_SECONDS)
        except TimeoutError:
            raise NoAnswerError(f"{self.url}: no answer by the deadline") from None
        except URLError as error:
            cause, unreached = self._hidden(str(error.reason)), True
        except (OSError, HTTPException) as error:
            cause, unreached = self._hidden(repr(error))[:300], False
        raise PassingError(cause, unreached=unreached)

    def _exchange(self, body: bytes, ends: float) -> Response:
        request = Request(self.url, body, self._headers)
        with self._opener.open(request, timeout=max(ends - time.monotonic(), 0.001)) as response:
            content = bytearray()
            while chunk := response.read1(65_536):
                content += chunk
                if len(content) > MAX_REPLY_BYTES:
                    raise NoAnswerError(f"{self.url}: a reply of over {MAX_REPLY_BYTES:,} bytes")
                if time.monotonic() > ends:
                    raise TimeoutError
        text = self._hidden(content.decode(errors="replace"))
        return Response(response.status, response.headers["Retry-After"], text)

    def _hidden(self, text: str) -> str:
        return self._key_pattern.sub("[key]", text) if self._key_pattern else text


def _read_key(name: str) -> str:
    key = os.environ.get(name, "").strip()
    if not key:
        raise InputError(f"the environment variable {name} (`key_env`) is not set. Export the key.")
    if not re.fullmatch(r"[!-~]+", key):
        raise InputError(f"the key in {name} holds a space or a stray character. Export it again.")
    return key


def _spellings(key: str) -> re.Pattern[str]:
    """Match a key however JSON or a URL has escaped it."""
    letters = "".join(
        rf"(?:\\{{0,3}}{re.escape(c)}|(?i:\\{{1,2}}u{ord(c):04x}|%{ord(c):02x}))" for c in key
    )
    is_real = len(key) >= _SHORTEST_REAL_KEY
    return re.compile(letters if is_real else rf"(?<![\w.\\]){letters}(?![\w.])")


def _trusted() -> ssl.SSLContext:
    """Trust the system's roots, and certifi's for the systems that give Python none."""
    import certifi

    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    return context

"""RFC 3161 timestamps: whom to trust, how to get one, and what a ledger's stamps establish."""

import os
import ssl
import time
from base64 import b64decode
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson
from asn1crypto import parser, tsp
from cryptography import x509
from cryptography.x509.oid import ExtendedKeyUsageOID
from numpy.typing import NDArray
from platformdirs import user_config_path
from rfc3161_client import (
    HashAlgorithm,
    TimeStampRequest,
    TimestampRequestBuilder,
    TimeStampResponse,
    VerificationError,
    VerifierBuilder,
    decode_timestamp_response,
)

from foreseal.core.times import from_micros, to_micros
from foreseal.errors import InputError
from foreseal.ledger.checks import FaultError, Result, blaming
from foreseal.ledger.content import Contents
from foreseal.ledger.store import Ledger
from foreseal.web import HttpClient

VARIABLE = "FORESEAL_ROOTS"
_PUBLIC = Path(__file__).with_name("roots.pem")

Roots = tuple[x509.Certificate, ...]


def trusted_roots(named: Sequence[str | Path] = ()) -> Roots:
    """Return the public roots, and those of these files, the variable and the user's folder."""
    listed = filter(None, os.environ.get(VARIABLE, "").split(os.pathsep))
    own = sorted((user_config_path("foreseal") / "roots").glob("[!.]*"))
    files = [Path(name).expanduser() for name in (_PUBLIC, *named, *listed, *own)]
    return tuple(dict.fromkeys(root for file in files for root in _read(file)))


def _read(file: Path) -> list[x509.Certificate]:
    if not file.is_file():
        raise InputError(f"{file}: no such root certificate. Check --root and {VARIABLE}.")
    content = file.read_bytes()
    try:
        if ssl.PEM_HEADER.encode() in content:
            return x509.load_pem_x509_certificates(content)
        return [x509.load_der_x509_certificate(content)]
    except ValueError:
        raise InputError(f"{file}: a root must be a certificate, in PEM or DER form.") from None


_SHA256 = "2.16.840.1.101.3.4.2.1"
_TIMESTAMPING = {ExtendedKeyUsageOID.TIME_STAMPING, ExtendedKeyUsageOID.ANY_EXTENDED_KEY_USAGE}


class BadTokenError(Exception):
    """A response is damaged, or is not about the entry that it claims."""


class Token(NamedTuple):
    # The latest moment at which it can have been signed, by the authority's stated accuracy.
    time: datetime
    trusted: bool
    nonce: int | None


def request_for(message: bytes) -> TimeStampRequest:
    """Return a request that carries only the SHA-256 of `message`."""
    return TimestampRequestBuilder().data(message).hash_algorithm(HashAlgorithm.SHA256).build()


def read_token(raw: bytes, entry_hash: str, roots: Sequence[x509.Certificate]) -> Token:
    """Check that a response stamps this hash, and say whether it leads to one of `roots`."""
    try:
        response = decode_timestamp_response(_with_sorted_certificates(raw))
        info = response.tst_info
        imprint = info.message_imprint
        if (imprint.hash_algorithm.dotted_string, imprint.message.hex()) != (_SHA256, entry_hash):
            raise BadTokenError("its token stamps another hash")
        trusted = _is_signed(response, roots) and _has_sound_signer(response)
        error_bound = timedelta()
        if stated := info.accuracy:
            error_bound = timedelta(0, stated.seconds or 0, stated.micros or 0, stated.millis or 0)
        return Token(info.gen_time + error_bound, trusted, info.nonce)
    except (ValueError, TypeError, LookupError, OverflowError, x509.InvalidVersion) as error:
        raise BadTokenError("its token is not a granted RFC 3161 response") from error


def _is_signed(response: TimeStampResponse, roots: Sequence[x509.Certificate]) -> bool:
    verifier = VerifierBuilder(roots=list(roots)).build()
    try:
        return verifier.verify(response, response.tst_info.message_imprint.message)
    except VerificationError as error:
        if "certificate verify error" in str(error) or "EKU" in str(error):
            return False
        raise BadTokenError("its token's signature is wrong") from error


def _has_sound_signer(response: TimeStampResponse) -> bool:
    """Shut out the holder of a web certificate under the same root.

    A look-alike of the signer's certificate could otherwise lend it the right to stamp, and so
    could an issuer that was itself given no such right.
    """
    chain = [x509.load_der_x509_certificate(der) for der in response.signed_data.certificates]
    uses = [
        extension.value
        for certificate in chain
        for extension in certificate.extensions
        if isinstance(extension.value, x509.ExtendedKeyUsage)
    ]
    distinct = len({certificate.serial_number for certificate in chain}) == len(chain)
    return distinct and all(_TIMESTAMPING.intersection(allowed) for allowed in uses)


def certificates_in(raw: bytes) -> bytes:
    signed = tsp.TimeStampResp.load(raw)["time_stamp_token"]["content"]
    return bytes(signed["certificates"].contents)


def _with_sorted_certificates(raw: bytes) -> bytes:
    """Some authorities list certificates out of DER order, which the decoder refuses.

    The list is not signed, so sorting it changes nothing that counts.
    """
    rest = listed = certificates_in(raw)
    parts = []
    while rest:
        parts.append(rest[: parser.peek(rest)])
        rest = rest.removeprefix(parts[-1])
    return raw.replace(listed, b"".join(sorted(parts)), 1)


_HEADERS = {"Content-Type": "application/timestamp-query"}
_MAX_RESPONSE_BYTES = 100_000


def fetch_stamp(url: str, message: bytes, deadline: float, roots: Roots) -> tuple[bytes, bool]:
    """Return a checked response as it was sent, and whether it leads to a trusted root."""
    request = request_for(message)
    with closing(HttpClient(url, _HEADERS, _MAX_RESPONSE_BYTES)) as client:
        reply = client.post(request.as_bytes(), time.monotonic() + deadline)
    if reply.status // 100 != 2:
        is_passing = reply.status in (408, 429) or reply.status >= 500
        raise (ConnectionError if is_passing else BadTokenError)(f"HTTP {reply.status}")
    token = read_token(reply.content, sha256(message).hexdigest(), roots)
    if token.nonce != request.nonce:
        raise BadTokenError("its token answers another request")
    return reply.content, token.trusted


Integers = NDArray[np.int64]

# A live study is judged again after every round, and a signature takes a millisecond to check.
# The key is a hash of the roots, the whole response and what it stamps.
_CHECKED: dict[str, int | None] = {}


@dataclass(frozen=True)
class Stamps:
    # Those that lead to a trusted root: their times in microseconds, and the entries they stamp.
    times: Sequence[int] = ()
    entries: Sequence[int] = ()
    untrusted: int = 0

    def existing_before(self, moments: Integers) -> Integers:
        """For each moment, the last entry that is proven to be older, or 0."""
        order = np.argsort(self.times)
        reached = np.maximum.accumulate(np.r_[0, np.array(self.entries, dtype=np.int64)[order]])
        earlier = np.searchsorted(np.array(self.times, dtype=np.int64)[order], moments)
        return np.asarray(reached[earlier])

    def first_covering(self, entries: Integers) -> list[datetime | None]:
        """For each entry, the time by which it is proven to have existed."""
        order = np.argsort(self.entries)
        times = np.minimum.accumulate(np.array(self.times, dtype=np.int64)[order][::-1])[::-1]
        places = np.searchsorted(np.array(self.entries, dtype=np.int64)[order], entries)
        return [from_micros(times[at]) if at < len(times) else None for at in places]

    @property
    def result(self) -> Result:
        strangers = (
            f"{self.untrusted:,} lead to no root that you trust, and count for nothing "
            "(name one with --root)"
        )
        if not self.times:
            return Result("not proven", strangers if self.untrusted else "the ledger has none")
        latest = from_micros(max(self.times))
        detail = f"{len(self.times):,} verified, the latest dated {latest:%Y-%m-%d %H:%M:%S} UTC"
        return Result("passed", f"{detail}; {strangers}" if self.untrusted else detail)


@contextmanager
def remembering(ledger: Path) -> Iterator[None]:
    """Carry checked signatures from one live run to the next, in a file beside the ledger.

    Whoever writes that file can vouch for any stamp, so nothing outside this block may rely on it.
    """
    notes = Path(f"{ledger}.checked")
    _CHECKED.clear()
    with suppress(FileNotFoundError, orjson.JSONDecodeError):
        _CHECKED.update(orjson.loads(notes.read_bytes()))
    try:
        yield
    finally:
        if _CHECKED:
            with suppress(OSError):
                notes.write_bytes(orjson.dumps(_CHECKED))
        _CHECKED.clear()


def read_stamps(ledger: Ledger, root_files: Sequence[str | Path] = (), after: int = 0) -> Stamps:
    """Check each stamp against the entry that it names, and against the reader's roots."""
    if not (root_files or ledger.last("stamp")):
        return Stamps()
    roots = trusted_roots(root_files)
    trust = sha256(b"".join(root.tbs_certificate_bytes for root in roots)).digest()
    times, entries, untrusted = [], [], 0
    with blaming("a `content` entry"):
        contents = Contents(ledger)
    for seq, stored in ledger.bodies("stamp", after):
        with blaming("the stamp", seq):
            body = orjson.loads(stored)
            if not 0 < body["entry"] < seq:
                raise FaultError("it stamps no earlier entry", seq)
            stamped = ledger.hash_at(body["entry"])
            response = contents.expanded(body["response"])
            key = sha256(trust + (stamped + response).encode()).hexdigest()
            if key not in _CHECKED:
                _CHECKED[key] = _trusted_time(seq, b64decode(response), stamped, roots)
            if (time := _CHECKED[key]) is None:
                untrusted += 1
            else:
                times.append(time)
                entries.append(body["entry"])
    return Stamps(times, entries, untrusted)


def _trusted_time(seq: int, response: bytes, stamped: str, roots: Roots) -> int | None:
    try:
        token = read_token(response, stamped, roots)
    except BadTokenError as error:
        raise FaultError(f"{error}: it, or an entry before it, was changed", seq) from error
    return to_micros(token.time) if token.trusted else None

"""How a client proves who it is, and checks whom it talks to."""

import codecs
import os
import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path

import grpc

from pullback._base.errors import Error, invalid
from pullback._base.types import FilePath

_THIS_MACHINE = re.compile(r"unix:.*|(dns:///)?(localhost|127(\.\d{1,3}){3}|\[::1\]):\d+", re.IGNORECASE)


@dataclass(frozen=True)
class Access:
    """By default plain text and no token."""

    credentials: grpc.ChannelCredentials | None = None
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)


def read_access(
    token: str | None, tls: bool, tls_ca: FilePath | None, tls_cert: FilePath | None, tls_key: FilePath | None
) -> Access:
    """An argument that is None comes from the environment, and one that is empty is not used."""
    ca, cert, key = _path("tls_ca", tls_ca), _path("tls_cert", tls_cert), _path("tls_key", tls_key)
    headers = _headers(os.environ.get("PULLBACK_TOKEN", "") if token is None else token)
    if not (tls or ca or cert or key):
        return Access(None, headers)
    if bool(cert) != bool(key):
        missing, given = ("tls_key", "tls_cert") if cert else ("tls_cert", "tls_key")
        raise Error(f"{missing} is needed with {given}", reason="MISSING_FIELD", field=missing)
    credentials = grpc.ssl_channel_credentials(
        _read("tls_ca", ca), _read("tls_key", key), _read("tls_cert", cert)
    )
    _check_pem(ca, cert, key)
    return Access(credentials, headers)


def is_on_this_machine(address: str) -> bool:
    return _THIS_MACHINE.fullmatch(address) is not None


def refuse_plaintext_token(address: str, access: Access) -> None:
    if access.headers and access.credentials is None and not is_on_this_machine(address):
        raise Error(
            f"the token would go to {address} in clear text; give tls=True or tls_ca, or on a network that "
            "you trust allow_plaintext_token=True",
            reason="INVALID_VALUE",
            field="token",
        )


def _path(name: str, given: FilePath | None) -> str:
    return os.path.expanduser(os.environ.get(f"PULLBACK_{name.upper()}", "") if given is None else given)


def _headers(token: object) -> tuple[tuple[str, str], ...]:
    if not isinstance(token, str) or not re.fullmatch(r"\s*[!-~]*\s*", token):
        # The message leaves the value out, since it may be a secret.
        raise Error("token must be one word of printable ASCII", reason="INVALID_VALUE", field="token")
    return (("authorization", f"Bearer {token.strip()}"),) if token.strip() else ()


def _read(name: str, path: str) -> bytes | None:
    try:
        return Path(path).read_bytes().removeprefix(codecs.BOM_UTF8) if path else None
    except OSError as error:
        shown = "PEM text" if "-----BEGIN" in path else path
        raise invalid(
            name, shown, f"must be the path of a file that can be read ({error.strerror})"
        ) from None


def _check_pem(ca: str, cert: str, key: str) -> None:
    """gRPC would report any fault in these as a server that it cannot reach."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for name, path in (("tls_ca", ca), ("tls_cert", cert)):
        try:
            if path:
                context.load_verify_locations(path)
        except ssl.SSLError:
            raise invalid(name, path, "must hold a certificate in PEM") from None
    try:
        if key:
            context.load_cert_chain(cert, key, password="")
    except ssl.SSLError:
        raise invalid("tls_key", key, "must hold the key of tls_cert, in PEM with no password") from None


def with_advice(message: str, access: Access) -> str:
    """Adds to gRPC's words for a connection that failed."""
    closed = "does it trust tls_cert?" if access.credentials else "if it serves TLS, give tls_ca or tls=True"
    advice = {
        "Socket closed|reset by peer": closed,
        "wrong.version.number": "it serves no TLS, so give no tls_ca, here or in $PULLBACK_TLS_CA",
        "hostname verification|not in peer certificate": "connect by a name that its certificate has",
        "certificate.verify.failed": "its certificate has expired, or is not from the authority in tls_ca",
    }
    found = (text for sign, text in advice.items() if re.search(sign, message, re.IGNORECASE))
    return "; ".join([message, *found][:2])

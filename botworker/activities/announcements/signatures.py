"""Telling whether a webhook's request comes from someone who knows its secret."""

import base64
import hmac
import re
import time
from collections.abc import Mapping
from contextlib import suppress

TOLERATED_SECONDS = 300


class Unproven(Exception):
    pass


def delivery_id(secret: str, headers: Mapping[str, str], body: bytes) -> str | None:
    """The sender's id, which a redelivery repeats, if it gives one. Raises `Unproven`.

    The names of the headers are in lower case.
    """
    key, id = secret.encode(), headers.get("webhook-id")
    if id and _has_standard_signature(secret, id, headers, body):
        return id
    scheme, _, token = headers.get("authorization", "").partition(" ")
    proofs = (
        (headers.get("x-hub-signature-256"), f"sha256={hmac.digest(key, body, 'sha256').hex()}"),
        (headers.get("x-gitlab-token"), secret),
        (token.strip() if scheme.lower() == "bearer" else None, secret),
    )
    if any(given and _is_same(given, expected) for given, expected in proofs):
        return headers.get("x-github-delivery") or id or headers.get("idempotency-key")
    if "webhook-signature" in headers or any(given for given, _ in proofs):
        raise Unproven("the signature or token does not match the secret")
    raise Unproven("the request has no signature or token")


def _has_standard_signature(secret: str, id: str, headers: Mapping[str, str], body: bytes) -> bool:
    sent_at = headers.get("webhook-timestamp", "")
    if not re.fullmatch("[0-9]{1,12}", sent_at):
        return False
    keys = [secret.encode()]
    with suppress(ValueError):
        keys.append(base64.b64decode(secret.removeprefix("whsec_") + "=="))
    signed = f"{id}.{sent_at}.".encode() + body
    digests = [hmac.digest(key, signed, "sha256") for key in keys if key]
    expected = [f"v1,{base64.b64encode(digest).decode()}" for digest in digests]
    given = headers.get("webhook-signature", "").split()
    if not any(_is_same(one, other) for one in given for other in expected):
        return False
    if abs(time.time() - int(sent_at)) > TOLERATED_SECONDS:
        raise Unproven("webhook-timestamp is more than five minutes from the server's time")
    return True


def _is_same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())

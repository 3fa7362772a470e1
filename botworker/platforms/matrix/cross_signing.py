"""Signing the bot's device with its account's own keys, so that clients trust it.

matrix-nio has no cross-signing, but its Olm accounts are signing keys, which is all that it takes.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

import nio
from nio.crypto import OlmAccount

from botworker.platforms.matrix.messages import field
from botworker.platforms.matrix.responses import request
from config.home import write_private


async def sign_own_device(client: nio.AsyncClient, folder: Path) -> bool:
    """False if it stays unsigned. Keys that another client has made are never replaced."""
    user, asked = client.user_id, {"device_keys": {client.user_id: [client.device_id]}}
    known = await request(client, "POST", "keys", "query", body=asked)
    device = field(known, "device_keys", user, client.device_id)
    # What the server lists must be our own key, or we would vouch for somebody else's.
    if field(device, "keys", f"ed25519:{client.device_id}") != _public(client.olm.account):
        return False
    published = field(known, "self_signing_keys", user, "keys") or {}
    if published.keys() & device["signatures"][user].keys():
        return True
    master, signer = _keys_in(folder / f"{hashlib.sha256(user.encode()).hexdigest()[:32]}.signing")
    if not field(known, "master_keys", user):
        keys = {
            "master_key": _described(user, "master", master),
            "self_signing_key": _signed(_described(user, "self_signing", signer), user, master),
        }
        if await request(client, "POST", "keys", "device_signing", "upload", body=keys) is None:
            return False
    elif _public(signer) not in published.values():
        return False
    signed = {user: {client.device_id: _signed(device, user, signer)}}
    answer = await request(client, "POST", "keys", "signatures", "upload", body=signed)
    return answer is not None and not answer.get("failures")


def _keys_in(file: Path) -> list[OlmAccount]:
    if not file.exists():
        write_private(file, json.dumps([OlmAccount().pickle().decode() for _ in range(2)]))
    return [OlmAccount.from_pickle(one.encode()) for one in json.loads(file.read_text())]


def _public(key: OlmAccount) -> str:
    return str(key.identity_keys["ed25519"])


def _described(user: str, usage: str, key: OlmAccount) -> dict[str, Any]:
    return {"user_id": user, "usage": [usage], "keys": {f"ed25519:{_public(key)}": _public(key)}}


def _signed(value: dict[str, Any], user: str, key: OlmAccount) -> dict[str, Any]:
    bare = {name: item for name, item in value.items() if name not in ("signatures", "unsigned")}
    signature = key.sign(nio.Api.to_canonical_json(bare))
    return bare | {"signatures": {user: {f"ed25519:{_public(key)}": signature}}}

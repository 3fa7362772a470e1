"""A real Synapse on loopback, and users who talk to it over its client API."""

import itertools
import json
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import httpx2
from filelock import FileLock

from botworker.hosting.ports import free_port
from config.settings import programs_folder
from tests.support.waiting import wait_for

VERSION = "1.163.2"

_numbers = itertools.count(1)
_UNLIMITED = {"per_second": 10_000, "burst_count": 10_000}


def _installed():
    """In an environment of its own, which is kept with the programs for the next run."""
    place, uv = programs_folder() / f"synapse-{VERSION}", Path(sys.executable).with_name("uv")
    place.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{place}.lock"):
        if not (place / "complete").exists():
            subprocess.run(
                [uv, "venv", "-q", "--clear", "--python", sys.executable, place], check=True
            )
            install = [uv, "pip", "install", "-q", "--compile-bytecode", "--python", place]
            subprocess.run([*install, f"matrix-synapse=={VERSION}"], check=True)
            (place / "complete").touch()
    return place / "bin/python"


class MatrixUser:
    def __init__(self, server, name):
        self._http = server.http
        login = {"username": f"{name}{next(_numbers)}", "password": "a long password"}
        made = self._http.post("register", json=login | {"auth": {"type": "m.login.dummy"}}).json()
        self.id, self.token, self.device = made["user_id"], made["access_token"], made["device_id"]

    def call(self, method, path, body=None, **query):
        headers = {"Authorization": f"Bearer {self.token}"}
        response = self._http.request(method, path, json=body, params=query, headers=headers)
        assert response.is_success, response.text
        return response.json()

    def room_with(self, other, **options):
        return self.call("POST", "createRoom", {"invite": [other.id]} | options)["room_id"]

    def membership_of(self, other, room):
        return self.call("GET", f"rooms/{room}/state/m.room.member/{other.id}")["membership"]

    def write(self, room, text, transaction=None, **content):
        path = f"rooms/{room}/send/m.room.message/{transaction or next(_numbers)}"
        return self.call("PUT", path, {"msgtype": "m.text", "body": text} | content)["event_id"]

    def messages_of(self, other, room):
        """As a client shows them, with their edits applied."""
        shown, only = {}, json.dumps({"senders": [other.id], "types": ["m.room.message"]})
        page = {"end": None}
        while "end" in page:
            start = {"from": page["end"]} if page["end"] else {}
            page = self.call(
                "GET", f"rooms/{room}/messages", dir="f", limit=1000, filter=only, **start
            )
            for event in (event for event in page["chunk"] if event["content"]):
                if new := event["content"].get("m.new_content"):
                    shown.get(event["content"]["m.relates_to"]["event_id"], {}).update(new)
                else:
                    place = {"id": event["event_id"], "at": event["origin_server_ts"]}
                    shown[event["event_id"]] = event["content"] | place
        return list(shown.values())


class Synapse:
    def __enter__(self):
        self._folder, port = tempfile.TemporaryDirectory(), free_port()
        folder, self.url = Path(self._folder.name), f"http://127.0.0.1:{port}"
        listener = {"port": port, "bind_addresses": ["127.0.0.1"], "type": "http"}
        config = {
            "server_name": "localhost",
            "listeners": [listener | {"resources": [{"names": ["client"]}]}],
            "database": {"name": "sqlite3", "args": {"database": str(folder / "synapse.db")}},
            "media_store_path": str(folder / "media"),
            "signing_key_path": str(folder / "key"),
            "macaroon_secret_key": "for tests only",
            "bcrypt_rounds": 4,
            "report_stats": False,
            "trusted_key_servers": [],
            "federation_domain_whitelist": [],
            "presence": {"enabled": False},
            "enable_registration": True,
            "enable_registration_without_verification": True,
            "rc_joins": {"local": _UNLIMITED},
            "rc_invites": dict.fromkeys(("per_room", "per_user", "per_issuer"), _UNLIMITED),
        }
        limits = ("rc_message", "rc_registration", "rc_room_creation", "rc_joins_per_room")
        (folder / "config").write_text(json.dumps(config | dict.fromkeys(limits, _UNLIMITED)))
        (folder / "key").write_text("ed25519 a_test " + "A" * 43)
        self._command = [_installed(), "-m", "synapse.app.homeserver", "-c", folder / "config"]
        self.http = httpx2.Client(base_url=f"{self.url}/_matrix/client/v3/", timeout=60)
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        self.http.close()
        self._folder.cleanup()

    def start(self):
        self._process = subprocess.Popen(self._command, stderr=subprocess.DEVNULL)

        def is_up():
            assert self._process.poll() is None, "Synapse ended"
            with suppress(httpx2.TransportError):
                return self.http.get("login").is_success

        wait_for(is_up, "Synapse", 120)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def user(self, name="alice"):
        return MatrixUser(self, name)

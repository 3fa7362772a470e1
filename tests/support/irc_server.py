"""A real InspIRCd with TLS, linked to just enough of a services server to log people in."""

import base64
import itertools
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import irctokens
import pytest

from botworker.hosting.ports import free_port
from tests.support.waiting import wait_for

PASSWORD = "every-account-has-this"

_names = itertools.count(1)
_MODULES = """cap ircv3 ircv3_echomessage ircv3_accounttag ircv3_msgid ircv3_ctctags
    services_account sasl spanningtree ssl_gnutls"""
_CONFIG = """
<server name="irc.test" description="Test" network="Test" id="001">
<bind address="127.0.0.1" port="{port}" type="clients">
<bind address="127.0.0.1" port="{tls_port}" type="clients" sslprofile="tls">
<bind address="127.0.0.1" port="{link_port}" type="servers">
<sslprofile name="tls" provider="gnutls" certfile="{folder}/cert.pem" keyfile="{folder}/key.pem">
<connect allow="*" resolvehostnames="no" useident="no" fakelag="no" threshold="100000"
    commandrate="1000000" recvq="1M" softsendq="1M" hardsendq="2M" localmax="100" globalmax="100">
<options casemapping="ascii">
<dns server="127.0.0.1" timeout="1">
<path datadir="{folder}" logdir="{folder}" runtimedir="{folder}">
<link name="services.test" ipaddr="127.0.0.1" port="{link_port}" sendpass="link" recvpass="link">
<uline server="services.test">
<sasl target="services.test" requiressl="no">
"""


def fresh_name(start):
    return f"{start}{next(_names)}"


class Client:
    """A connection whose lines are read in the background."""

    def __init__(self, port):
        self.lines, self._socket = [], socket.create_connection(("127.0.0.1", port))
        threading.Thread(target=self._read, daemon=True).start()

    def send(self, *lines):
        self._socket.sendall("".join(f"{line}\r\n" for line in lines).encode())

    def hears(self, command):
        return wait_for(lambda: [one for one in self.lines if one.command == command], command)

    def close(self):
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()

    def receive(self, line):
        if line.command == "PING":
            self.send(f"PONG :{line.params[-1]}")

    def _read(self):
        with suppress(OSError), self._socket.makefile(encoding="utf-8", newline="\n") as stream:
            for text in stream:
                self.lines.append(irctokens.tokenise(text.rstrip("\r\n")))
                self.receive(self.lines[-1])


class _Services(Client):
    def receive(self, line):
        match line.command, line.params:
            case "SERVER", _:
                self.send(f":00A BURST {int(time.time())}", ":00A ENDBURST")
            case "PING", _:
                self.send(f":00A PONG {line.source}")
            case "ENCAP", [_, "SASL", user, _, "S", *_]:
                self.send(f":00A ENCAP 001 SASL 00A {user} C +")
            case "ENCAP", [_, "SASL", user, _, "C", login]:
                _, account, password = base64.b64decode(login).decode().split("\0")
                if password == PASSWORD:
                    self.send(f":00A METADATA {user} accountname :{account}")
                self.send(
                    f":00A ENCAP 001 SASL 00A {user} D {'S' if password == PASSWORD else 'F'}"
                )


class IrcServer:
    def __enter__(self):
        if not (program := shutil.which("inspircd") or shutil.which("/usr/sbin/inspircd")):
            pytest.skip("the IRC tests need inspircd")
        self._folder = tempfile.TemporaryDirectory()
        folder = Path(self._folder.name)
        self.port, self.tls_port, link_port = free_port(), free_port(), free_port()
        self.env, self._clients = {"SSL_CERT_FILE": str(folder / "cert.pem")}, []
        certificate = (
            "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test"
        )
        certify = ["openssl", *certificate.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
        subprocess.run(certify, cwd=folder, check=True, capture_output=True)
        config = _CONFIG.format(folder=folder, link_port=link_port, **vars(self))
        modules = "".join(f'<module name="{name}">\n' for name in _MODULES.split())
        (folder / "irc.conf").write_text(config + modules)
        options = ["--nofork", "--nopid", "--runasroot", "--config", folder / "irc.conf"]
        self._process = subprocess.Popen([program, *options], stdout=subprocess.DEVNULL)

        def link():
            with suppress(ConnectionError):
                return _Services(link_port)

        self._clients.append(services := wait_for(link, "InspIRCd"))
        services.send("CAPAB START 1205", "CAPAB END", "SERVER services.test link 0 00A :Services")
        services.hears("ENDBURST")
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        for client in self._clients:
            client.close()
        self._folder.cleanup()

    def member(self, channel, nick=None, *, logs_in=True):
        self._clients.append(client := Client(self.port))
        client.nick = nick or fresh_name("alice")
        client.send("CAP REQ :sasl message-tags", f"NICK {client.nick}", "USER a 0 * :A")
        if logs_in:
            client.send("AUTHENTICATE PLAIN")
            client.hears("AUTHENTICATE")
            login = base64.b64encode(f"\0{client.nick}\0{PASSWORD}".encode()).decode()
            client.send(f"AUTHENTICATE {login}")
            client.hears("903")
        client.send("CAP END")
        client.hears("001")
        client.send(f"JOIN {channel}")
        client.hears("366")
        return client

"""Proxies and certificates, with every party on loopback."""

import socket
import ssl
import subprocess
import sys
from types import SimpleNamespace

import pytest

from cutline.scoring.messages import ScoringError
from tests.scoring.examples import URGENT, ask
from tests.scoring.fake_host import FakeHost, share
from tests.support import require

P = share("text", URGENT["instructions"])


class SocksHost(FakeHost):
    """Accepts a SOCKS5 connection to any name, and then answers as that host itself."""

    def finish_request(self, request, client_address):
        request.recv(3, socket.MSG_WAITALL)
        request.sendall(b"\x05\x00")
        length = request.recv(5, socket.MSG_WAITALL)[4]
        self.asked_for = request.recv(length + 2, socket.MSG_WAITALL)[:length]
        request.sendall(b"\x05\x00\x00\x01" + bytes(6))
        super().finish_request(request, client_address)


def test_a_socks_proxy_is_used(monkeypatch):
    for name in ("http_proxy", "HTTP_PROXY", "no_proxy", "NO_PROXY", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
    with SocksHost() as proxy:
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{proxy.server_port}")
        reply = ask(SimpleNamespace(url="http://model.invalid/v1"), "systemone", {"q": URGENT}, retries=0)
    assert (reply.answers["q"].p, proxy.asked_for) == (P, b"model.invalid")


def test_the_systems_certificates_are_trusted(tmp_path, monkeypatch):
    require(sys.platform == "linux", "the test stands in for Linux's store of certificates")
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context, host = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), FakeHost()
    context.load_cert_chain(certificate, key)
    host.socket, host.url = context.wrap_socket(host.socket, server_side=True), host.url.replace("http", "https")
    with host:
        with pytest.raises(ScoringError, match="CERTIFICATE_VERIFY_FAILED"):
            ask(host, "systemone", {"q": URGENT}, retries=0)
        system = ssl.get_default_verify_paths()._replace(openssl_cafile=str(certificate))
        monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: system)
        assert ask(host, "systemone", {"q": URGENT}).answers["q"].p == P

"""The single-use redirect that passes the token to the browser."""

import os
import socket
import sys
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlparse

import pytest

from bizrec_widgets.cli.launching.redirect import serve_redirect

TARGET_URL = "http://127.0.0.1:8888/?token=secret"
UNPRIVILEGED_USER_ID = 65534


def send_request(url):
    """Return the status and the Location header, without following the redirect."""
    with closing(HTTPConnection(urlparse(url).netloc, timeout=10)) as connection:
        connection.request("GET", urlparse(url).path)
        with connection.getresponse() as response:
            assert b"secret" not in response.read()
            return response.status, response.getheader("Location")


def test_only_the_first_request_for_the_exact_url_is_redirected(capfd):
    with serve_redirect(TARGET_URL) as url:
        assert "secret" not in url
        assert send_request(url[:-1]) == (403, None)
        assert send_request(url) == (303, TARGET_URL)
        assert send_request(url) == (403, None)
    assert capfd.readouterr() == ("", "")


def test_an_idle_connection_does_not_block_the_redirect():
    with serve_redirect(TARGET_URL) as url, socket.create_connection(("127.0.0.1", urlparse(url).port)):
        assert send_request(url) == (303, TARGET_URL)


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="Changing the user id requires root on Linux.")
def test_another_user_is_refused_and_does_not_consume_the_redirect():
    with serve_redirect(TARGET_URL) as url:
        os.seteuid(UNPRIVILEGED_USER_ID)
        try:
            client = socket.socket()
        finally:
            os.seteuid(0)
        with client, client.makefile("rb") as response:
            client.connect(("127.0.0.1", urlparse(url).port))
            client.sendall(f"GET {urlparse(url).path} HTTP/1.0\r\n\r\n".encode())
            assert response.read().startswith(b"HTTP/1.0 403")
        assert send_request(url) == (303, TARGET_URL)

"""A single-use HTTP redirect that passes the server's token to a browser.

Other users can read a browser's command line, so it must not hold the token. A redirecting file would be invisible to
a sandboxed browser (Snap, Flatpak) and to one outside the container (WSL, ChromeOS), but all of them reach loopback.
"""

import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from threading import Thread

_SOCKET_TABLES = (Path("/proc/net/tcp"), Path("/proc/net/tcp6"))
_ROOT_USER_ID = 0


@contextmanager
def serve_redirect(target_url: str) -> Iterator[str]:
    """Yield a random loopback URL that redirects to `target_url` once, and only within the `with` block."""
    path = f"/{secrets.token_urlsafe()}"
    unused_targets = {path: target_url}

    class RedirectHandler(BaseHTTPRequestHandler):
        """Responds to the first request for `path` with the redirect, and to any other with an error."""

        def do_GET(self) -> None:
            """Send the redirect or the error. `dict.pop` is atomic, so only one thread gets the target."""
            is_allowed = not _is_other_user(self.client_address[1], self.connection.getsockname()[1])
            location = unused_targets.pop(self.path, None) if is_allowed else None
            if location is None:
                self.send_error(HTTPStatus.FORBIDDEN, explain="Open the address that the bizrec command printed")
                return
            self.send_response(HTTPStatus.SEE_OTHER)
            self.send_header("Location", location)
            self.send_header("Cache-Control", "no-store")
            self.end_headers()

        def log_message(self, format: str, *args: object) -> None:
            """Disable the access log, which would be printed to the user's terminal."""

    # Browsers open idle connections speculatively, which would block a single-threaded server.
    with ThreadingTCPServer(("127.0.0.1", 0), RedirectHandler) as server:
        server.daemon_threads = True
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}{path}"
        finally:
            server.shutdown()


def _is_other_user(client_port: int, server_port: int) -> bool:
    """Return whether Linux lists a socket from `client_port` to `server_port` that another user owns.

    That user could read the redirect's URL in the process list and request it before the browser does. Root is
    allowed, since it can read the token anyway, and WSL forwards the browser's connections as root.
    """
    if sys.platform != "linux":
        return False
    ports = (f":{client_port:04X}", f":{server_port:04X}")
    owner_ids: set[int] = set()
    for table in _SOCKET_TABLES:
        with suppress(OSError):  # A kernel without IPv6 has no tcp6.
            rows = map(str.split, table.read_text(encoding="ascii").splitlines())
            # Columns 1, 2 and 7 are local_address, rem_address and uid.
            owner_ids.update(int(row[7]) for row in rows if (row[1][-5:], row[2][-5:]) == ports)
    return not owner_ids <= {os.getuid(), _ROOT_USER_ID}

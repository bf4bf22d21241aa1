"""The server extension that sets TCP_NODELAY on kernel connections."""

import subprocess
import sys

import pytest

from bizrec_widgets._utils.resources import get_resource_directory

# Starts a server and a kernel, opens a WebSocket, and prints whether the server's socket has TCP_NODELAY.
PROBE_SCRIPT = """
import socket, sys
from jupyter_server.serverapp import ServerApp
from jupyter_server.services.kernels.connection.channels import ZMQChannelsWebsocketConnection
from tornado.websocket import websocket_connect

class CustomConnection(ZMQChannelsWebsocketConnection):
    pass

async def probe():
    kernel = await server.kernel_manager.start_kernel()
    client = await websocket_connect(f"ws://127.0.0.1:{server.port}/api/kernels/{kernel}/channels?token=test")
    await client.read_message()
    (connection,) = ZMQChannelsWebsocketConnection._open_sessions.values()
    stream = connection.ws_connection.stream
    print("nodelay" if stream.socket.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY) else "delayed")
    await server.kernel_manager.shutdown_all(now=True)

server = ServerApp.instance(ip="127.0.0.1", allow_root=True)
server.initialize(["--IdentityProvider.token=test", *sys.argv[1:]])
server.io_loop.run_sync(probe, timeout=100)
"""


@pytest.mark.parametrize(
    ("options", "expected"),
    [([], "nodelay"), (["--ServerApp.kernel_websocket_connection_class=__main__.CustomConnection"], "delayed")],
)
@pytest.mark.slow
def test_extension_sets_nodelay_unless_connection_class_is_custom(options, expected, tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_CONFIG_PATH", str(get_resource_directory("jupyter")))
    for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(name, str(tmp_path / name))
    probe = subprocess.run([sys.executable, "-c", PROBE_SCRIPT, *options], cwd=tmp_path, capture_output=True, text=True)
    assert probe.stdout.split() == [expected], probe.stderr

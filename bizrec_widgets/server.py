"""A Jupyter server extension that sets TCP_NODELAY on kernel WebSocket connections.

Nagle's algorithm buffers a small message until the previous one is acknowledged, and the client delays that
acknowledgement by 40 ms or more. A slider move sends several consecutive messages, so this would dominate its latency.
"""

from typing import Any

from jupyter_server.services.kernels.connection.channels import ZMQChannelsWebsocketConnection

_CONNECTION_CLASS_SETTING = "kernel_websocket_connection_class"


class NoDelayConnection(ZMQChannelsWebsocketConnection):
    """The default kernel WebSocket connection, with Nagle's algorithm disabled."""

    def connect(self) -> Any:
        self.websocket_handler.set_nodelay(True)
        return super().connect()


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    """Tell Jupyter which module to load."""
    return [{"module": __name__}]


def _load_jupyter_server_extension(server: Any) -> None:
    """Replace the default connection class. A custom class, such as a gateway's, is preserved."""
    settings = server.web_app.settings
    if settings.get(_CONNECTION_CLASS_SETTING) is ZMQChannelsWebsocketConnection:
        settings[_CONNECTION_CLASS_SETTING] = NoDelayConnection

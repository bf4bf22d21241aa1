"""The background process of the launcher: `python -m bizrec_widgets.cli.launching.companion [ADDRESS]`.

It opens ADDRESS, if given, in a browser, and fills numba's disk cache so that the first cell does not compile.
"""

import os
import socket
import sys
import time
import webbrowser
from threading import Thread
from urllib.parse import quote, urlparse

from bizrec_widgets.cli.launching.redirect import serve_redirect

_SERVER_TIMEOUT_SECONDS = 60
_REDIRECT_LIFETIME_SECONDS = 60


def open_browser(address: str, token: str) -> None:
    """Open `address` with `token` once the server accepts connections. The token is on no command line."""
    # The redirect listens first, since WSL and ChromeOS forward a new port only after a delay.
    with serve_redirect(f"{address}?token={quote(token)}") as redirect_url:
        if _wait_for_server(address) and webbrowser.open(redirect_url):
            time.sleep(_REDIRECT_LIFETIME_SECONDS)


def _wait_for_server(address: str) -> bool:
    """Return whether the loopback server accepted a connection before the timeout."""
    deadline = time.monotonic() + _SERVER_TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        with socket.socket() as connection:
            if connection.connect_ex(("127.0.0.1", urlparse(address).port)) == 0:
                return True
        time.sleep(0.05)
    return False


def precompile_numba_functions() -> None:
    """Run each tab's computations on the sample, the first tab's first, to fill numba's disk cache."""
    import bizrec_widgets as bz

    cases = bz.sample()
    bz.Experiment(cases).run({"hybrid": bz.Hybrid(), "user": bz.UserKNN(), "item": bz.ItemKNN()})
    bz.Auto().fit(cases).recommend()
    for selector in (bz.Greedy(), bz.Frontier(), bz.PMedian()):
        bz.select_cases(cases, cases.cases.iloc[0], selector, size=3)
    for recommender in (bz.Diversified(bz.Popular()), bz.RandomWalk(clusters=["statistical"], rerank=True)):
        recommender.fit(cases).recommend(cases.cases.iloc[0])


def main(addresses: list[str]) -> None:
    """Precompile in a thread while opening the browser. Ctrl+C exits without a traceback."""
    compile_thread = Thread(target=precompile_numba_functions, daemon=True)
    compile_thread.start()
    try:
        for address in addresses:
            open_browser(address, os.environ["JUPYTER_TOKEN"])
        compile_thread.join()
    except KeyboardInterrupt:
        return


if __name__ == "__main__":
    main(sys.argv[1:])

"""The bundled Vega runtime, which renders charts offline."""

from pathlib import Path

BUNDLE = Path(__file__).with_name("vega.js")  # tools/build_hook.py writes it when the package is built.


def read_vega_bundle() -> bytes:
    """Return a JavaScript module that exports `vegaEmbed`."""
    try:
        return BUNDLE.read_bytes()
    except FileNotFoundError:
        raise FileNotFoundError(
            f"The chart library {BUNDLE} is missing. Installing bizrec_widgets writes it: "
            "run `pip install -e .` in a checkout, or else install the package again. Then reload this page."
        ) from None

"""Write the chart library into the package whenever a wheel or an editable install is built.

The bundler is a hundred times the size of its bundle, so only the build needs it.
"""

from pathlib import Path
from typing import Any

import vl_convert
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_BUNDLE_PATH = "bizrec_widgets/charts/vega.js"
_LICENCE_HEADER = "/*! Vega, Vega-Lite, Vega-Embed and their dependencies. See vega-licences.txt beside this file. */\n"


class VegaBundleHook(BuildHookInterface):
    """Bundles Vega, Vega-Lite and Vega-Embed as one module, with no network."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        """Write the bundle and declare it as an artifact, since a wheel otherwise excludes git-ignored files."""
        bundle = _LICENCE_HEADER + vl_convert.javascript_bundle("export { vegaEmbed };")
        Path(self.root, _BUNDLE_PATH).write_bytes(bundle.encode())
        build_data["artifacts"].append(f"/{_BUNDLE_PATH}")

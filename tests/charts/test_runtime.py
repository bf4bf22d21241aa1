"""The Vega bundle that the build writes into the package."""

import pytest

from bizrec_widgets.charts import runtime


def test_bundle_exports_vega_embed_and_references_its_licences():
    bundle = runtime.read_vega_bundle()
    licences = runtime.BUNDLE.with_name("vega-licences.txt")
    assert b"vegaEmbed}" in bundle
    assert licences.name.encode() in bundle.splitlines()[0]
    assert "University of Washington Interactive Data Lab" in licences.read_text(encoding="utf-8")


def test_missing_bundle_error_suggests_installing(monkeypatch, tmp_path):
    monkeypatch.setattr(runtime, "BUNDLE", tmp_path / "vega.js")
    with pytest.raises(FileNotFoundError, match="pip install -e"):
        runtime.read_vega_bundle()

import pytest

from bizrec_widgets.recommenders.auto import disk_cache


@pytest.fixture(autouse=True)
def model_directory(tmp_path, monkeypatch):
    """Redirect Auto's disk cache to an empty temporary directory."""
    directory = tmp_path / "cache" / "auto"
    monkeypatch.setattr(disk_cache, "get_cache_directory", lambda: directory)
    return directory

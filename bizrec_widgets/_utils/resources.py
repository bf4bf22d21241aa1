"""The location of the bundled samples, notebooks and Jupyter configuration."""

from pathlib import Path


def get_resource_directory(name: str) -> Path:
    """Return the bundled directory `name`, which is inside the package in a wheel and beside it in a checkout."""
    package_directory = Path(__file__).parents[1]
    return package_directory / name if (package_directory / name).is_dir() else package_directory.parent / name

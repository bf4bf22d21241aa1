"""Altair as `alt`, imported when the first chart needs it. The first screen does not."""

from typing import TYPE_CHECKING, Any

__all__ = ["alt"]


class _LazyAltair:
    """A proxy that imports the module on first attribute access."""

    def __getattr__(self, name: str) -> Any:
        import altair

        return getattr(altair, name)


if TYPE_CHECKING:
    import altair as alt
else:
    alt = _LazyAltair()

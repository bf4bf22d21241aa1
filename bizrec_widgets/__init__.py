"""A Jupyter workbench for business recommenders, with exact leave-one-out at the speed of a slider.

Examples
--------
>>> import bizrec_widgets as bz
>>> cases = bz.sample("bi_consultancy")
>>> advice = bz.Hybrid().fit(cases).recommend({"industry": "Energy", "process": "Sales"}, n=3)
>>> len(advice)
3
"""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

# The public names are listed in __init__.pyi. They load on first use, so a script waits only for what it needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def load_ipython_extension(shell: "InteractiveShell") -> None:
    """Add the magic `%bizrec`. IPython calls this on `%load_ext bizrec_widgets`."""
    from bizrec_widgets.magic import register_magic

    register_magic(shell)

import pandas as pd
import pytest
from IPython.core.error import UsageError

import bizrec_widgets as bz


class FakeShell:
    """The subset of IPython's shell that the magic uses."""

    def __init__(self, **variables):
        self.user_ns = variables
        bz.load_ipython_extension(self)

    def register_magic_function(self, function, kind):
        self.bizrec = function


FRAME = pd.DataFrame({"case_id": ["a", "b", "c"], "items": ["x; y", "x", "y; z"]})


@pytest.mark.parametrize(
    ("line", "count"),
    [("frame", 3), ("frames", 3), ("loaded", 3), ("path", 150), ("wholesale", 3), ("'wholesale'", 150)],
)
def test_magic_accepts_variable_or_sample_name(line, count):
    shell = FakeShell(frame=FRAME, frames={"cases": FRAME}, loaded=bz.load(FRAME), path="wholesale", wholesale=FRAME)
    workbench = shell.bizrec(line).wait()
    assert len(workbench.workspace.cases) == count
    workbench.close()


@pytest.mark.parametrize(("line", "message"), [("nowhere.csv", "no such file"), ("number", "data frame")])
def test_magic_raises_usage_error_for_invalid_source(line, message):
    with pytest.raises(UsageError, match=message):
        FakeShell(number=7).bizrec(line)

import pytest

import bizrec_widgets as bz


@pytest.fixture
def workspace(consultancy):
    instance = bz.Workspace(consultancy)
    yield instance
    instance.close()
    instance.wait()

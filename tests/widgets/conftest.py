import pytest


@pytest.fixture(scope="session")
def jupyterlab(tmp_path_factory):
    from tests.widgets.jupyter import open_notebook

    with open_notebook(tmp_path_factory.mktemp("jupyterlab")) as opened:
        yield opened


@pytest.fixture
def notebook(jupyterlab):
    """The shared notebook. A test fails if a request tries to leave, or if a script throws."""
    jupyterlab.outside.clear()
    jupyterlab.errors.clear()
    yield jupyterlab
    assert jupyterlab.outside == []
    assert [error for error in jupyterlab.errors if "blob:" in error] == []  # widgets load as blobs

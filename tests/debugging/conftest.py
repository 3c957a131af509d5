import pytest

from tests.debugging import shop


@pytest.fixture
def repo(tmp_path):
    return shop.write(tmp_path / "project")


@pytest.fixture(scope="session")
def crash(tmp_path_factory):
    """The project's real traceback, as another machine would print it."""
    folder = shop.write(tmp_path_factory.mktemp("elsewhere"))
    printed = shop.python(folder, "main.py").replace(f"{folder}/main.py", "run.py")
    return printed.replace(str(folder), "/opt/env/lib/python3.9/site-packages")

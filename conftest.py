"""Settings for the unit tests and for the kernels that nbval starts."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["WORKBENCH_PROGRESS"] = "0"
# Tests run side by side, one to a core.
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(name, "1")
# No test may reach a model that the developer has configured.
PROVIDERS = ("LLM_", "OPENAI_", "ANTHROPIC_", "AZURE_OPENAI_", "GEMINI_", "OPENROUTER_")
for name in list(os.environ):
    if name.startswith(PROVIDERS) or name == "GENERATOR_MODE":
        del os.environ[name]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference_data():
    """The folder of other people's data, which the project does not ship."""
    if not os.environ.get("WORKBENCH_DATA"):
        pytest.skip("WORKBENCH_DATA does not name the folder of reference data")
    return Path(os.environ["WORKBENCH_DATA"]).resolve()


# Not for the whole run: Playwright keeps an event loop running, which later files would inherit.
@pytest.fixture(scope="module")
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

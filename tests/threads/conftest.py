import os

import pytest

from workbench.threads import OnnxEmbedder
from workbench.threads.embedding import DEFAULT_MODEL

os.environ["HF_ENDPOINT"] = "http://127.0.0.1:9"  # no test may download a model
_GIVEN_MODEL = os.environ.get("WORKBENCH_EMBEDDING_MODEL", "")


@pytest.fixture(autouse=True)
def _offline(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("WORKBENCH_EMBEDDING_MODEL", "lexical")
    monkeypatch.setenv("WORKBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="session")
def minilm():
    """The real model, if it is already on this machine. Tests never download it."""
    pytest.importorskip("onnxruntime")
    hub = pytest.importorskip("huggingface_hub")
    if os.path.isdir(_GIVEN_MODEL):
        return OnnxEmbedder(_GIVEN_MODEL)
    held = [
        hub.try_to_load_from_cache(DEFAULT_MODEL, f) for f in ("tokenizer.json", "onnx/model.onnx")
    ]
    if not all(isinstance(path, str) for path in held):
        pytest.skip("no embedding model here; run: python -m workbench.threads.embedding")
    return OnnxEmbedder(os.path.dirname(held[0]))

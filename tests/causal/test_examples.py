import threading
from contextlib import contextmanager
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pandas as pd
import pytest

import workbench as wb
from workbench.causal.examples import sachs


@pytest.fixture
def serving(monkeypatch, tmp_path):
    monkeypatch.setenv("WORKBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")

    @contextmanager
    def serve(folder):
        with HTTPServer(
            ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)
        ) as web:
            monkeypatch.setenv("WORKBENCH_SACHS_URL", f"http://127.0.0.1:{web.server_port}")
            threading.Thread(target=web.serve_forever, daemon=True).start()
            try:
                yield
            finally:
                web.shutdown()

    return serve


def test_sachs_is_fetched_once_and_rebuilt_exactly(serving, reference_data):
    with serving(reference_data / "sachs_original"):
        fetched = sachs()
    pd.testing.assert_frame_equal(
        fetched, pd.read_csv(reference_data / "sachs.csv"), check_dtype=False
    )
    assert sachs().equals(fetched)  # the server is gone


def test_a_wrong_or_absent_file_is_refused(serving, tmp_path):
    with serving(tmp_path):
        with pytest.raises(wb.WorkbenchError, match="Could not fetch"):
            sachs()
        (tmp_path / "sachs.2005.continuous.txt").write_text("raf\n1\n")
        with pytest.raises(wb.WorkbenchError, match="checksum"):
            sachs()
    assert not list((tmp_path / "cache").iterdir())

import os
import shutil

from workbench.cli import main
from workbench.reports import tour


def test_the_tour_is_copied_once_and_an_edited_copy_is_kept(tmp_path):
    copy = tour.place_tour(tmp_path)
    assert copy.read_bytes() == (tour.FOLDER / "start.ipynb").read_bytes()
    copy.write_text("my own work")
    assert tour.place_tour(tmp_path).read_text() == "my own work"


def test_a_checkout_opens_its_own_tour(tmp_path, monkeypatch):
    (tmp_path / "notebooks").mkdir()
    shutil.copy(tour.FOLDER / "start.ipynb", tmp_path / "notebooks")
    monkeypatch.setattr(tour, "FOLDER", tmp_path / "notebooks")
    assert tour.place_tour(tmp_path) == tmp_path / "notebooks" / "start.ipynb"
    assert not (tmp_path / "start.ipynb").exists()


def test_the_command_hands_the_tour_and_its_flags_to_jupyterlab(tmp_path, monkeypatch):
    started = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "execv", lambda _, command: started.append(command) or 0)
    assert main(["lab", "--port=9000"]) == 0
    assert started[0][2:5] == ["jupyterlab", str(tmp_path / "start.ipynb"), "--port=9000"]

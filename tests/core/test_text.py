import html
import re

import mistune
import pytest
from hypothesis import given, strategies as st

from workbench.core.text import markdown_text, spreadsheet_text


@given(st.text(alphabet="ab _*`[]()<>&|#!\\~$;", min_size=1).filter(str.strip))
def test_markdown_shows_any_text_literally_even_in_a_table(text):
    render = mistune.create_markdown(escape=False, plugins=["table", "strikethrough", "math"])
    (cell,) = re.findall("<td>(.*?)</td>", render(f"| h |\n|---|\n| {markdown_text(text)} |\n"))
    assert "<" not in cell
    assert html.unescape(cell) == " ".join(text.split())


@pytest.mark.parametrize("text", ["=1+1", "+cmd", "-2+3", "@SUM(A1)", " =1", "\t=1"])
def test_a_formula_stays_text_in_a_spreadsheet(text):
    assert spreadsheet_text(text) == "'" + text
    assert [spreadsheet_text(value) for value in (-2.5, "a=b")] == [-2.5, "a=b"]

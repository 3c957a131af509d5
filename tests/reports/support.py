import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook


def write_notebook(path, parameters, *code):
    cells = [
        new_markdown_cell("# Sums"),
        new_code_cell(parameters, metadata={"tags": ["parameters"]}),
    ]
    nbformat.write(new_notebook(cells=[*cells, *map(new_code_cell, code)]), path)
    return str(path)


def headline(expression):
    """A cell that reports figures without the seconds that importing pandas takes."""
    metadata = f"{{'workbench_figures': list(dict({expression}).items())}}"
    return f"display({{'text/plain': ''}}, raw=True, metadata={metadata})"

"""An executed notebook as one HTML page that makes no request."""

import copy
import re
from html import escape
from typing import Any

from workbench.reports.provenance import FIGURES_KEY

_STYLE = """<style>
body.jp-Notebook { max-width: 1040px; margin: 0 auto; padding: 24px !important; }
.jp-RenderedImage img { max-width: 100%; height: auto; }
.jp-RenderedHTMLCommon table { margin-left: 0; table-layout: auto; }
.jp-RenderedHTMLCommon td, .jp-RenderedHTMLCommon th { text-align: left !important; }
.jp-RenderedHTMLCommon > pre { font-family: monospace !important; font-size: 12px; }
.jp-RenderedHTMLCommon { padding-right: 0; }
.jp-OutputArea-child { margin-bottom: 6px; }
footer { margin: 32px 8px; font: 12px sans-serif; color: #59636e; }
</style>"""
# Whatever a cell put on the page, the browser fetches nothing for it.
_POLICY = (
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">"
)


def to_html(notebook: Any, title: str) -> str:
    """The report for its readers: prose and results. The code stays in the notebook."""
    from nbconvert import HTMLExporter

    exporter = HTMLExporter(
        exclude_input=True,
        exclude_input_prompt=True,
        exclude_output_prompt=True,
        exclude_anchor_links=True,
        require_js_url="",
        mathjax_url="",
        mermaid_js_url="",
    )
    exporter.log.setLevel("ERROR")
    page, _ = exporter.from_notebook_node(_labelled(notebook), {"metadata": {"name": title}})
    head, _, body = page.partition("</head>")
    head = re.sub(r"<script.*?</script>", "", head, flags=re.DOTALL)
    versions = notebook.metadata.get("workbench", {}).get("versions", {})
    made_with = escape(", ".join(f"{name} {version}" for name, version in versions.items()))
    footer = f"<footer>Made with {made_with}.</footer>" if versions else ""
    body, _, end = body.rpartition("</body>")
    return f"{head}{_POLICY}{_STYLE}</head>{body}{footer}</body>{end}"


def _labelled(notebook: Any) -> Any:
    """A copy whose headline has plain labels. The notebook keeps the keys that code goes by."""
    from workbench.reports.display import labelled_headline

    notebook = copy.deepcopy(notebook)
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            if figures := output.get("metadata", {}).get(FIGURES_KEY):
                output["data"]["text/html"] = labelled_headline(dict(figures))
    return notebook

"""An executed notebook as one HTML page that makes no request."""

import base64
import copy
import mimetypes
import os
import re
from html import escape, unescape
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from xml.etree.ElementTree import tostring

from jinja2 import pass_context
from latex2mathml.converter import convert_to_element
from nbconvert import HTMLExporter
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath

from workbench.reports.provenance import FIGURES_KEY

_IMAGE = re.compile(r"""(<img\b[^>]*?\ssrc=)(["'])(?!data:)(.*?)\2[^>]*>""")
_HEADING = re.compile(r"<h1\b[^>]*>(.*?)</h1>", re.DOTALL)
_STYLE = """<style>
body.jp-Notebook { max-width: 1040px; margin: 0 auto; padding: 24px !important; }
.jp-RenderedImage img { max-width: 100%; height: auto; }
.jp-RenderedHTMLCommon table { margin-left: 0; table-layout: auto; }
.jp-RenderedHTMLCommon td, .jp-RenderedHTMLCommon th { text-align: left !important; }
.jp-RenderedHTMLCommon > pre { font-family: monospace !important; font-size: 12px; }
.jp-RenderedHTMLCommon { padding-right: 0; }
.jp-OutputArea-child { margin-bottom: 6px; }
math[display="block"] { margin: 0.6em 0; }
math { font-size: 1.15em; }
footer { margin: 32px 8px; font: 12px sans-serif; color: #59636e; }
</style>"""
# Whatever a cell put on the page, the browser fetches nothing for it.
_POLICY = (
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">"
)


class _Renderer(IPythonRenderer):
    """Writes formulas as MathML, which a browser draws by itself."""

    def inline_math(self, body: str) -> str:
        return _mathml(body, "inline")

    def block_math(self, body: str) -> str:
        return _mathml(body, "block")

    def latex_environment(self, name: str, body: str) -> str:
        bare = name.rstrip("*") == "equation"
        return _mathml(body if bare else f"\\begin{{{name}}}{body}\\end{{{name}}}", "block")


class _Exporter(HTMLExporter):
    @pass_context
    def markdown2html(self, context: Any, source: str) -> str:
        return _markdown(source, context.get("cell", {}).get("attachments", {}))


def to_html(notebook: Any, source: Path) -> str:
    """The report for its readers: prose and results. The code stays in the notebook.

    `source` is the notebook that was run. Its images are sought beside it, and then in the
    working directory.
    """
    exporter = _Exporter(  # type: ignore[no-untyped-call]
        exclude_input=True,
        exclude_input_prompt=True,
        exclude_output_prompt=True,
        exclude_anchor_links=True,
        require_js_url="",
        mathjax_url="",
        mermaid_js_url="",
    )
    exporter.log.setLevel("ERROR")
    page, _ = exporter.from_notebook_node(_for_readers(notebook))
    head, _, body = page.partition("</head>")
    head = re.sub(r"<script.*?</script>", "", head, flags=re.DOTALL)
    body = _IMAGE.sub(lambda image: _embedded(image, [source.parent, Path()]), body)
    heading = _HEADING.search(body)
    title = " ".join(re.sub("<[^>]*>", "", heading[1]).split()) if heading else escape(source.stem)
    head = re.sub("<title>.*?</title>", lambda _: f"<title>{title}</title>", head, flags=re.DOTALL)
    versions = notebook.metadata.get("workbench", {}).get("versions", {})
    made_with = escape(", ".join(f"{name} {version}" for name, version in versions.items()))
    footer = f"<footer>Made with {made_with}.</footer>" if versions else ""
    body, _, end = body.rpartition("</body>")
    return f"{head}{_POLICY}{_STYLE}</head>{body}{footer}</body>{end}"


def _markdown(source: str, attachments: dict[str, Any]) -> str:
    renderer = _Renderer(escape=False, attachments=attachments, exclude_anchor_links=True)
    return str(MarkdownWithMath(renderer=renderer).render(source))


def _mathml(tex: str, display: str) -> str:
    try:
        element = convert_to_element(tex, display=display)
    except Exception:  # the converter has an error class for each kind of fault, and no base
        return f"<code>{escape(tex)}</code>"
    # It holds its symbols as character references, and anything else must stay escaped.
    return re.sub(r"&amp;(#x[0-9A-Fa-f]+;)", r"&\1", tostring(element, encoding="unicode"))


def _embedded(image: re.Match[str], folders: list[Path]) -> str:
    """An image's tag with its file inside it, or else a note in its place."""
    name = unquote(unescape(image[3]))
    kind = mimetypes.guess_type(name)[0] or ""
    found = next((folder / name for folder in folders if os.path.isfile(folder / name)), None)
    if not (found and kind.startswith("image/")):
        return f"<em>[The image {escape(name)} is not a file here, so it is left out.]</em>"
    data = base64.b64encode(found.read_bytes()).decode()
    rest = image.string[image.end(3) + 1 : image.end()]
    return f'{image[1]}"data:{kind};base64,{data}"{rest}'


def _for_readers(notebook: Any) -> Any:
    """A copy with plain labels in its headline, and its formulas drawn."""
    from workbench.reports.display import labelled_headline

    notebook = copy.deepcopy(notebook)
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            data = output.get("data", {})
            if "text/latex" in data and not data.keys() & {"text/html", "text/markdown"}:
                data["text/html"] = _markdown(data["text/latex"], {})
            if figures := output.get("metadata", {}).get(FIGURES_KEY):
                data["text/html"] = labelled_headline(dict(figures))
    return notebook

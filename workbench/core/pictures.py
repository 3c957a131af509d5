"""A matplotlib figure as the bytes of a file, or as text for a page or a notebook."""

import base64
import io
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SCREEN_DPI = 110


def figure_bytes(figure: "Figure", format: str, dpi: int = SCREEN_DPI) -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format=format, dpi=dpi, bbox_inches="tight", facecolor="white")
    return picture.getvalue()


def png_base64(figure: "Figure", dpi: int = SCREEN_DPI) -> str:
    return base64.b64encode(figure_bytes(figure, "png", dpi)).decode()

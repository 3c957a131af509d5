"""Graphs: conversion, scoring, layout, drawing and file formats."""

from typing import TYPE_CHECKING

from workbench.core.lazy import lazy_exports

if TYPE_CHECKING:
    from workbench.graphs.drawing import graph_figure, probability_figure

__getattr__, __dir__ = lazy_exports(__name__)

from .drawing import graph_figure as graph_figure, probability_figure as probability_figure

"""The colours of plots and widgets: Okabe and Ito's, which colour-blind readers can tell apart."""

BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
RED = "#D55E00"
PURPLE = "#CC79A7"
SKY = "#56B4E9"
GREY = "#7A828A"
INK = "#1F2933"
SERIES = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, GREY, INK)

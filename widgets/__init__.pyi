from .board import Board as Board
from .editor import GraphEditor as GraphEditor
from .lab import Lab as Lab
from .objective import ObjectiveEditor as ObjectiveEditor
from .relay import Relay as Relay

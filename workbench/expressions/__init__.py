"""Equations as sympy expressions: read safely, evaluated, fitted, compared and drawn as graphs."""

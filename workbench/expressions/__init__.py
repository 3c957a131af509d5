"""Equations as text, trees and graphs."""

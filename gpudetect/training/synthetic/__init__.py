"""Synthetic training text: random words, drawn in real fonts and blended into photographs."""

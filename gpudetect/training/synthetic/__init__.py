"""Synthetic text: invented words, set in real typefaces and laid on photographs."""

"""Pictures of results: outlines, crops, the sheet of ``explain``, and the notebook's HTML."""

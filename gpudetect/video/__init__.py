"""Streams of pictures, and the tracks of their text.

sources → reading (decoding, live) → intake → stream (detection, tracking) → tracks, encoding

Only `containers`, `decoding`, `live`, `pixels`, `encoding` and `audio` import PyAV, and they are
imported when a video is met.
"""

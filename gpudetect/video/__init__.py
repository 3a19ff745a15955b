"""Reading images, videos and live sources as streams of pictures, and tracking their text.

Pictures flow through these modules: sources → reading (decoding, live) → intake → stream
(detection, tracking) → tracks, encoding.

Only `containers`, `decoding`, `live`, `pixels`, `encoding` and `audio` import PyAV. They are
themselves imported only when there is a video to read or write.
"""

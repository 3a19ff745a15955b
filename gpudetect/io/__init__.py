"""Reading images, listing files and writing results."""

from gpudetect.io.errors import ImageError
from gpudetect.io.frames import ImageLike, Page, load_frame, load_rgb, read_pages

__all__ = ["ImageError", "ImageLike", "Page", "load_frame", "load_rgb", "read_pages"]

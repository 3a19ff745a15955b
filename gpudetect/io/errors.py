"""The errors that bad input and unusable destinations raise."""


class ImageError(ValueError):
    """An image that cannot be read, or an array whose shape or values are not an image's."""


class UnknownFormatError(ImageError):
    """A file that does not start as any image format does."""


class TooLargeError(ImageError):
    """An image with more pixels than gpudetect's limit, or than Pillow's."""


class VideoError(ImageError):
    """A video, camera or stream that cannot be read, or not to its end."""


class OutputError(ValueError):
    """A destination that results must not, or cannot, be written to."""


class EncodingError(OutputError):
    """A video or its audio that cannot be encoded in the format asked for."""

"""The errors that bad input and unusable destinations raise."""


class ImageError(ValueError):
    """An image that cannot be read, or an array that does not plainly hold one."""


class TooLargeError(ImageError):
    """An image with more pixels than gpudetect's limit, or than Pillow's."""


class VideoError(ImageError):
    """A video, camera or stream that cannot be read, or not to its end."""


class OutputError(ValueError):
    """A destination that results must not, or cannot, be written to."""


class EncodingError(OutputError):
    """A video or its sound that does not fit the format asked for."""

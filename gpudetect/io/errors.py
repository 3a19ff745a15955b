"""The errors that bad input and unusable destinations raise."""


class ImageError(ValueError):
    """An image that cannot be read, or an array that does not plainly hold one."""


class OutputError(ValueError):
    """A destination that results must not, or cannot, be written to."""

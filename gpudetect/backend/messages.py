"""Errors of CuPy and CUDA, made short enough to show."""


def first_line(error: BaseException) -> str:
    """An error's first line that has words in it. CuPy's messages can run to a page."""
    lines = (line.strip() for line in str(error).splitlines())
    return next((line for line in lines if any(map(str.isalpha, line))), type(error).__name__)

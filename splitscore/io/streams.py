"""Terminals and pipes, which behave differently on Windows."""

import codecs
import errno
import os
import sys
from collections.abc import Iterable, Iterator
from typing import IO, Any
lazy import json

lazy from splitscore.formatting import escape_control_characters


def is_terminal(stream: IO[Any]) -> bool:
    """On Windows, `isatty` is also true of NUL, but only a console has this raw stream class."""
    if sys.platform != "win32":
        return stream.isatty()
    binary_stream = getattr(stream, "buffer", stream)
    return type(getattr(binary_stream, "raw", binary_stream)).__name__ == "_WindowsConsoleIO"


def write_chunks(stream: IO[bytes], chunks: Iterable[bytes]) -> None:
    """Write data or code in UTF-8: unchanged, except that a terminal gets no control character."""
    for chunk in _escape_chunks(chunks) if is_terminal(stream) else chunks:
        write_bytes(stream, chunk)


def write_bytes(stream: IO[bytes], data: bytes) -> None:
    """Write and flush `data`. A closed pipe raises BrokenPipeError on every platform."""
    try:
        stream.write(data)
        stream.flush()
    except OSError as error:
        if sys.platform == "win32" and error.errno == errno.EINVAL:  # As in `subprocess`.
            raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from None
        raise


def _escape_chunks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Use the escapes of JSON, so that JSON and Python keep their meaning."""
    for text in codecs.iterdecode(chunks, "utf-8", "backslashreplace"):
        escapes = {
            ord(char): json.dumps(char)[1:-1]
            for char in set(text)
            if char != "\n" and escape_control_characters(char) != char
        }
        yield text.replace("\r\n", "\n").translate(escapes).encode()

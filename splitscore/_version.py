"""The release version, in the lowest layer so that every package can import it."""

__version__ = "0.2.0"

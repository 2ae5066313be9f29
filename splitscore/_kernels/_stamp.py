"""The checksum that ties compiled kernels to their sources. `setup.py` also runs this file."""

import os
import zlib

STAMP_FILE = "compiled.stamp"


def compute_source_checksum(directory: str) -> str:
    checksum = 0
    for entry in sorted(os.scandir(directory), key=lambda entry: entry.name):
        if entry.name.endswith((".py", ".pxd")) and not entry.name.startswith(("_", ".")):
            with open(entry, "rb") as source:
                checksum = zlib.crc32(source.read(), checksum)
    return f"{checksum:08x}"

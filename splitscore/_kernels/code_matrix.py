"""The integer codes of many columns, stored so that a kernel can read any without the GIL."""

from typing import Any

import numpy as np
from cython.cimports.splitscore._kernels.arrays import Index, Int32Array, Int32Buffer, Int64Array


class CodeMatrix:
    """Columns with the same item size are in one array: `codes8[slots[column], row]` and so on.

    A column's missing code equals its cardinality. The constructor only allocates the codes: the
    caller fills `column_codes`, which has one writable view per column.
    """

    def __init__(
        self, missing_codes: Any, is_continuous: Any, has_missing: Any, row_count: Index
    ) -> None:
        sizes = np.where(missing_codes < 1 << 16, 1 + (missing_codes >= 1 << 8), 4).astype(np.int32)
        slots, arrays = np.zeros_like(sizes), {}
        for size in (1, 2, 4):
            columns = np.flatnonzero(sizes == size)
            slots[columns] = np.arange(len(columns))
            arrays[size] = np.empty((len(columns), row_count), f"u{size}")
        self.codes8, self.codes16, self.codes32 = arrays[1], arrays[2], arrays[4]
        self.item_sizes, self.slots, self.missing_codes = sizes, slots, missing_codes
        self.is_continuous, self.has_missing = is_continuous, has_missing
        locations = zip(sizes.tolist(), slots.tolist(), strict=True)
        self.column_codes = [arrays[item_size][slot] for item_size, slot in locations]

    def bin_columns(self, last_codes: Int32Array, offsets: Int64Array) -> Any:
        """Return categorical columns without missing values, whose categories are ranges of codes.

        The ranges of column `c` end at `last_codes[offsets[c]:offsets[c + 1]]`, inclusive.
        """
        row_count: Index = self.codes8.shape[1]
        zeros = np.zeros(self.slots.shape[0], np.uint8)
        binned: CodeMatrix = CodeMatrix(np.diff(offsets).astype(np.int32), zeros, zeros, row_count)
        code_bins: Int32Buffer = np.empty(np.max(self.missing_codes) + 1, np.int32)
        for column in range(self.slots.shape[0]):
            code: Index = 0
            for i in range(offsets[column], offsets[column + 1]):
                while code <= last_codes[i]:
                    code_bins[code] = i - offsets[column]
                    code += 1
            slot: Index = binned.slots[column]
            for row in range(row_count):
                if binned.item_sizes[column] == 1:
                    binned.codes8[slot, row] = code_bins[self.get_code(column, row)]
                elif binned.item_sizes[column] == 2:
                    binned.codes16[slot, row] = code_bins[self.get_code(column, row)]
                else:
                    binned.codes32[slot, row] = code_bins[self.get_code(column, row)]
        return binned

    def get_code(self, column: Index, row: Index) -> int:
        if self.item_sizes[column] == 1:
            return self.codes8[self.slots[column], row]
        if self.item_sizes[column] == 2:
            return self.codes16[self.slots[column], row]
        return self.codes32[self.slots[column], row]

    def take_codes(
        self, column: Index, rows: Int32Array, start: Index, length: Index, output: Int32Buffer
    ) -> None:
        """Write the column's codes in `rows[start:start + length]` to `output[:length]`."""
        slot: Index = self.slots[column]
        if self.item_sizes[column] == 1:
            for i in range(length):
                output[i] = self.codes8[slot, rows[start + i]]
        elif self.item_sizes[column] == 2:
            for i in range(length):
                output[i] = self.codes16[slot, rows[start + i]]
        else:
            for i in range(length):
                output[i] = self.codes32[slot, rows[start + i]]

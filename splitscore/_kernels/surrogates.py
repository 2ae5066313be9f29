"""CART's surrogate splits: the split of each column that agrees best with a primary split.

In these contingency tables, labels 0 and 1 are the branches of the primary split, and label 2
marks the rows that it cannot route.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.splitscore._kernels.arrays import Float64MatrixBuffer, Index
from cython.cimports.splitscore._kernels.contingency import ContingencyTables

# The rows of the result.
AGREEMENT = cython.declare(Index, 0)
LOWER_CODE = cython.declare(Index, 1)
UPPER_CODE = cython.declare(Index, 2)
FLIPPED = cython.declare(Index, 3)

MIN_WEIGHT = cython.declare(cython.double, 2 - 1e-6)  # Two rows, allowing for rounding.


def find_surrogate_splits(tables: ContingencyTables) -> Any:
    """Return each table's agreeing weight and, for a continuous column, its threshold.

    For a categorical column, set `cell_sides` to each category's branch, or to 2 if it has none.
    """
    result = np.zeros((4, tables.nodes.shape[0]))
    output: Float64MatrixBuffer = result
    with cython.nogil:
        for table in range(tables.nodes.shape[0]):
            start: Index = tables.table_offsets[table]
            stop: Index = tables.table_offsets[table + 1]
            missing_code: Index = tables.matrix.missing_codes[tables.columns[table]]
            while stop > start and tables.cell_codes[stop - 1] == missing_code:
                stop -= 1
            total_left: float = 0.0
            total_right: float = 0.0
            for cell in range(start, stop):
                total_left += tables.cell_weights[cell] * (tables.cell_labels[cell] == 0)
                total_right += tables.cell_weights[cell] * (tables.cell_labels[cell] == 1)
            total: float = total_left + total_right

            is_continuous: cython.bint = tables.matrix.is_continuous[tables.columns[table]]
            best_agreement: float = 0.0
            left: float = 0.0
            right: float = 0.0
            for cell in range(start, stop):
                left += tables.cell_weights[cell] * (tables.cell_labels[cell] == 0)
                right += tables.cell_weights[cell] * (tables.cell_labels[cell] == 1)
                if is_continuous:
                    unflipped_agreement: float = left + total_right - right
                    agreement: float = max(unflipped_agreement, total - unflipped_agreement)
                    if (
                        agreement > best_agreement + 1e-9
                        and min(left + right, total - (left + right)) > MIN_WEIGHT
                        and tables.cell_codes[cell] != tables.cell_codes[cell + 1]
                    ):
                        best_agreement = agreement
                        output[LOWER_CODE, table] = tables.cell_codes[cell]
                        output[UPPER_CODE, table] = tables.cell_codes[cell + 1]
                        output[FLIPPED, table] = agreement > unflipped_agreement
                elif cell + 1 == stop or tables.cell_codes[cell] != tables.cell_codes[cell + 1]:
                    best_agreement += max(left, right)
                    side: Index = total_left <= total_right if left == right else right > left
                    while start <= cell:
                        tables.cell_sides[start] = side if left + right > 0 else 2
                        start += 1
                    left = right = 0.0
            # As in rpart, a categorical surrogate must also disagree on at least two rows.
            if is_continuous or min(best_agreement, total - best_agreement) > MIN_WEIGHT:
                output[AGREEMENT, table] = best_agreement
    return result

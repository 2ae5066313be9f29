"""Copy encoded columns into the layout that the kernels read."""

from collections.abc import Sequence

import numpy as np

from splitscore._kernels.code_matrix import CodeMatrix
from splitscore.data.column import Column
from splitscore.execution import threads

_CODES_PER_BATCH = 1 << 20


def build_code_matrix(columns: Sequence[Column], row_count: int) -> CodeMatrix:
    matrix = CodeMatrix(
        np.array([column.cardinality for column in columns], np.int32),
        np.array([column.is_continuous for column in columns], np.uint8),
        np.array([column.missing_count > 0 for column in columns], np.uint8),
        row_count,
    )

    def copy_columns(batch: slice) -> None:
        for destination, column in zip(matrix.column_codes[batch], columns[batch], strict=True):
            destination[:] = column.codes

    batches = threads.batch_by_cost(np.full(len(columns), row_count), _CODES_PER_BATCH)
    threads.map_parallel(copy_columns, batches)
    return matrix

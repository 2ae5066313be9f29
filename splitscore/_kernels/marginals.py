"""Sum the cells of contingency tables by code, or by quantile of a continuous column."""

import cython
from cython.cimports.splitscore._kernels.arrays import (
    Float64Array,
    Float64Buffer,
    Float64MatrixBuffer,
    Index,
    Int64Array,
    Int64Buffer,
)
from cython.cimports.splitscore._kernels.contingency import ContingencyTables


def sum_cells_by_code(
    tables: ContingencyTables, offsets: Int64Buffer, weights: Float64Buffer, sums: Float64Buffer
) -> None:
    """Add each code's weight and weighted target to the range of its table in `offsets`."""
    index: Index = -1
    with cython.nogil:
        for table in range(tables.nodes.shape[0]):
            code: Index = -1
            for cell in range(tables.table_offsets[table], tables.table_offsets[table + 1]):
                index += cython.cast(Index, tables.cell_codes[cell] != code)
                code = tables.cell_codes[cell]
                weights[index] += tables.cell_weights[cell]
                if tables.is_regression:
                    sums[index] += tables.cell_targets[cell]
            offsets[table + 1] = index + 1


def sum_cells_by_quantile(
    tables: ContingencyTables,
    node_weights: Float64Array,
    quantiles: Float64Array,
    weights: Float64Buffer,
    sums: Float64MatrixBuffer,
) -> None:
    """Add each cell to its bin in `weights`, and to its bin and label in `sums`.

    Each table has `len(quantiles) + 2` bins, the last for missing values. Equal values share the
    bin of their mid-rank, so a bin can be empty.
    """
    with cython.nogil:
        for table in range(tables.nodes.shape[0]):
            first_bin: Index = table * (quantiles.shape[0] + 2)
            missing_bin: Index = first_bin + quantiles.shape[0] + 1
            missing_code: Index = tables.matrix.missing_codes[tables.columns[table]]
            cell: Index = tables.table_offsets[table]
            stop: Index = tables.table_offsets[table + 1]
            while stop > cell and tables.cell_codes[stop - 1] == missing_code:
                stop -= 1
                weights[missing_bin] += tables.cell_weights[stop]
                sums[missing_bin, tables.cell_labels[stop]] += tables.cell_targets[stop]
            known_weight: float = node_weights[tables.nodes[table]] - weights[missing_bin]
            left: float = 0.0
            for index in range(first_bin, missing_bin):
                limit: float = 1e300
                if index + 1 < missing_bin:
                    limit = quantiles[index - first_bin] * known_weight
                start: Index = cell
                bin_start: float = left
                while cell < stop and left + tables.cell_weights[cell] <= limit:
                    left += tables.cell_weights[cell]
                    sums[index, tables.cell_labels[cell]] += tables.cell_targets[cell]
                    cell += 1
                if cell < stop:  # The value that crosses `limit` goes wholly to one side.
                    code: Index = tables.cell_codes[cell]
                    while cell > start and tables.cell_codes[cell - 1] == code:
                        cell -= 1
                        left -= tables.cell_weights[cell]
                        sums[index, tables.cell_labels[cell]] -= tables.cell_targets[cell]
                    end: Index = cell
                    value_weight: float = 0.0
                    while end < stop and tables.cell_codes[end] == code:
                        value_weight += tables.cell_weights[end]
                        end += 1
                    while cell < end and left + value_weight / 2 <= limit:
                        sums[index, tables.cell_labels[cell]] += tables.cell_targets[cell]
                        cell += 1
                    if cell == end:
                        left += value_weight
                if cell > start:
                    weights[index] = left - bin_start


def histogram_marginals(
    offsets: Int64Array, weights: Float64Array, grid: Float64Array, histograms: Float64MatrixBuffer
) -> None:
    """Count each table's `weights` on the ascending `grid`, interpolating between its points."""
    with cython.nogil:
        for i in range(offsets.shape[0] - 1):
            point: Index = 0
            for index in range(offsets[i], offsets[i + 1]):
                while point > 0 and grid[point] > weights[index]:
                    point -= 1
                while point + 2 < grid.shape[0] and grid[point + 1] < weights[index]:
                    point += 1
                fraction: float = (weights[index] - grid[point]) / (grid[point + 1] - grid[point])
                histograms[i, point] += 1 - fraction
                histograms[i, point + 1] += fraction

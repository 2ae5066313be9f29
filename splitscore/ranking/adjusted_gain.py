"""Choose each column's shape, and subtract the gain that the search would find by chance."""

from collections.abc import Sequence

import numpy as np

from splitscore._kernels.arrays import Float64Array
from splitscore.data.column import Column
from splitscore.ranking.sampling_design import SamplingUnits
from splitscore.ranking.significance.independence_test import IndependenceTest, count_branches
from splitscore.ranking.significance.shapes import Branches, Split


class GainAdjuster:
    """Gains are those of the weighted, winsorized target. Tests are on the sampling `units`."""

    def __init__(self, units: SamplingUnits, column_count: int) -> None:
        self.units, self.strata = units, units.design.strata
        self.test = IndependenceTest(units.strata, units.residuals, column_count)
        self.is_winsorized = self.strata is not units.design.textbook_strata

    def adjust_gains(
        self,
        columns: Sequence[Column],
        branches: Branches,
        textbook_gains: Float64Array,
        test_counts: Float64Array,
    ) -> list[Float64Array]:
        """Return the adjusted gain, gain and bin count of the best shape, and the log p-value.

        `columns` are all continuous or all categorical. `branches` sums the unmodified target.
        """
        test, strata, units = self.test, self.strata, self.units
        use_entropy, is_direct = not strata.target.is_continuous, units.residuals is None
        gain_scale = 1 / strata.total_weight / (strata.chi_squared_scale if use_entropy else 1)
        null_scale = units.observation_weight / strata.chi_squared_scale / strata.total_weight
        if self.is_winsorized:
            branches = count_branches(strata, test.grid, columns)
        tested = branches if is_direct else test.sum_residuals([*map(units.select_rows, columns)])
        design_effects = np.array([*map(units.compute_design_effect, columns)]).T

        shapes = test.grid.shapes if columns[0].is_continuous else [0]
        # Bins add a test only if they differ from the threshold. It keeps half of the error rate.
        has_bins = np.array([column.cardinality > 2 for column in columns]) & (len(shapes) > 1)
        results = []
        for index, shape in enumerate(shapes):
            if use_entropy and not shape:
                split = Split(textbook_gains / gain_scale, branches)
                gains = textbook_gains
            else:
                split = test.grid.evaluate_shape(branches, shape, use_entropy)
                gains = test.sum_strata(split.statistics).clip(0) * gain_scale
            if not is_direct:
                split = test.grid.evaluate_shape(tested, shape, False)
            counts = test_counts * np.where(has_bins, 2 * (len(shapes) - 1 if index else 1), 1)
            statistics, null_means, log_p = test.test_shape(
                tested, shape, split, design_effects[:2], counts
            )
            # Convert the statistic to a gain at their observed ratio, which is unstable near 0.
            max_ratios = np.where(statistics > null_means + 1e-9, np.inf, null_scale)
            ratios = np.where(statistics > 1e-9, gains / statistics.clip(1e-9), null_scale)
            ratios = np.minimum(ratios, max_ratios)
            adjusted = (statistics - null_means) * ratios
            if shape == 1 and is_direct and not self.is_winsorized:
                # The exact threshold refines the grid's. For noise, that gain is all chance.
                adjusted += (textbook_gains - gains) * (statistics > null_means)
                gains = textbook_gains
            bin_counts = np.zeros(len(columns), np.int64)
            if shape > 1:  # Ties leave bins empty. The last branch has the missing values.
                sizes = split.branches.sizes.reshape(len(columns), -1, shape + 1)[..., :-1]
                bin_counts = np.count_nonzero(sizes, axis=2).max(axis=1)
            if index:
                adjusted, log_p = np.where(has_bins, [adjusted, log_p], [[-np.inf], [np.nan]])
            results.append([adjusted, gains, bin_counts, log_p])

        table = np.array(results)
        best = table[table[:, 0].argmax(axis=0), :, np.arange(len(columns))].T
        log_p = np.where(design_effects[2], np.fmin.reduce(table[:, 3]).clip(max=0), np.nan)
        adjusted = np.where(abs(best[0]) > strata.tie_tolerance, best[0], 0)
        return [adjusted, best[1], best[2], log_p]

"""A column's adjusted gain and p-value under the null hypothesis of an independent target.

The *statistic* of a split is on the chi-squared scale. It is G for independent rows with classes,
and otherwise the between-branch sum of squares of whitened residuals. Its null distribution is
that over permutations of the target within each stratum, which depends only on the branch sizes.

    shapes.py              the candidate splits of a column, and their statistics
    analytic_null.py       the moments of a statistic, and the size of a threshold search
    permutation_null.py    seeded permutations, where a gamma with those moments fits poorly
    independence_test.py   chooses the method, and corrects for the search
"""

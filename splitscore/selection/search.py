"""Forward selection against a teacher: add the column with which a small model best reproduces it.

The teacher's predictions have much less noise than the target, so a few trees on a few rows suffice
to compare candidates.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, islice
from typing import NamedTuple

import numpy as np

from splitscore._kernels.arrays import Float64Array, Float64Matrix
from splitscore.selection.near_duplicates import are_near_duplicates
from splitscore.selection.sample import Indices, SelectionSample, fit_feature_subset, space_evenly
from splitscore.selection.teachers import Teacher
from splitscore.trees.algorithms.auto.teacher import BoostingConfig, fit_booster

RESIDUAL_CONFIG = BoostingConfig(learning_rate=0.3, max_tree_count=9, feature_fraction=0.4)
MAX_SEARCH_COUNT = 24
"""Further columns are taken in order of importance."""
MAX_GROUP_SIZE = 3
MIN_RELIABILITY = 0.2
"""Held-out gains are noisy, so they discount a column to this fraction at most."""
MIN_DUPLICATE_GAIN = 0.005
"""A near duplicate of a selected column must explain this fraction of the teacher's variance."""


class SearchBudget(NamedTuple):
    row_count: int
    importance_candidate_count: int
    residual_candidate_count: int
    student_config: BoostingConfig


class _Student(NamedTuple):
    residuals: Float64Matrix
    error: float


class ForwardSearch:
    def __init__(
        self,
        sample: SelectionSample,
        teacher: Teacher,
        rows: Indices,
        names: Sequence[str],
        budget: SearchBudget,
        rng: np.random.Generator,
    ) -> None:
        """Only `rows` of `sample` are read. Ties go to the earlier of `names`."""
        rows = rows[space_evenly(len(rows), budget.row_count)]
        self._binned = sample.binned._replace(
            bins=sample.binned.bins[rows],
            targets=teacher.predictions[rows],
            weights=sample.binned.weights[rows],
            class_outputs=sample.binned.class_outputs[:0],
        )
        self._sample, self._features, self._budget, self._rng = (
            sample,
            teacher.features,
            budget,
            rng,
        )
        self._is_held_out = np.arange(len(rows)) % 4 == 0
        sources = [sample.sources[index] for index in teacher.features]
        available = frozenset[str]().union(*sources)
        self._names = [name for name in names if name in available]
        self._gains = self._sum_by_column(teacher.gains)
        self._held_out_gains = self._sum_by_column(teacher.held_out_gains)
        self._names.sort(key=lambda name: -self._gains[name] - self._held_out_gains[name])
        self._pairs = sorted({tuple(sorted(source)) for source in sources if len(source) > 1})
        self._selected: list[str] = []
        self._duplicates: set[str] = set()
        self._null_student = self._fit_student(())
        self._error_per_gain = self._null_student.error / (float(teacher.gains.sum()) or 1)

    def iter_columns(self, max_count: int) -> Iterator[str]:
        """Yield up to `max_count` column names in order of selection."""
        max_count = min(max_count, len(self._names))
        student = self._null_student
        while (free_count := max_count - len(self._selected)) > 0:
            if len(self._selected) < MAX_SEARCH_COUNT:
                group, student = self._choose_group(student, free_count)
            else:
                group = self._get_candidates(self._names, 1)
            for name in group:
                self._selected.append(name)
                self._duplicates |= self._find_near_duplicates(name)
                yield name

    def _choose_group(self, current: _Student, max_size: int) -> tuple[Sequence[str], _Student]:
        """Return the columns, usually one, with the largest decrease in error per column."""
        residual_order = self._sort_by_residual_gain(current) if self._selected else self._names
        singles = [
            *self._get_candidates(self._names, self._budget.importance_candidate_count),
            *self._get_candidates(residual_order, self._budget.residual_candidate_count),
            # The difference between two near duplicates can be informative.
            *(
                next(name for name in order if name not in self._selected)
                for order in (self._names, residual_order)
            ),
        ]
        results: dict[tuple[str, ...], _Student] = {
            (name,): self._fit_student([name]) for name in dict.fromkeys(singles)
        }
        # Important columns that explain little alone may interact.
        leaders = self._get_candidates(self._names, MAX_GROUP_SIZE)
        groups = [*self._pairs, *(tuple(leaders[:size]) for size in range(2, len(leaders) + 1))]
        max_single_gain = current.error - min(student.error for student in results.values())
        for group in dict.fromkeys(groups):
            is_new = self._duplicates.isdisjoint(group) and {*self._selected}.isdisjoint(group)
            # A group explains at most about its share of the teacher's gains.
            max_gain = min(
                current.error, self._error_per_gain * sum(map(self._gains.__getitem__, group))
            )
            if is_new and len(group) <= max_size and len(group) * max_single_gain < max_gain:
                results[group] = self._fit_student(group)

        min_duplicate_gain = MIN_DUPLICATE_GAIN * self._null_student.error

        def score_group(group: tuple[str, ...]) -> tuple[bool, float]:
            gain = (current.error - results[group].error) / len(group)
            is_distinct = group[0] not in self._duplicates or gain > min_duplicate_gain
            return is_distinct, gain * min(map(self._estimate_reliability, group))

        best = max(results, key=score_group)
        return best, results[best]

    def _estimate_reliability(self, name: str) -> float:
        """Discount a column that the teacher overfits, as is common with many unique values."""
        gain = self._gains[name]
        ratio = min(max(self._held_out_gains[name] / gain, 0), 1) if gain > 0 else 0
        return MIN_RELIABILITY + (1 - MIN_RELIABILITY) * ratio

    def _get_candidates(self, order: Sequence[str], count: int) -> list[str]:
        """Return the first unselected columns: near duplicates only if no other is left."""
        remaining = [name for name in order if name not in self._selected]
        distinct = (name for name in remaining if name not in self._duplicates)
        return list(islice(distinct, count)) or remaining[:count]

    def _fit_student(self, added_names: Iterable[str]) -> _Student:
        binned = self._binned
        if features := self._sample.find_features([*self._selected, *added_names], self._features):
            is_held_out = self._is_held_out
            predictions = fit_feature_subset(
                binned, features, is_held_out, self._budget.student_config, self._rng
            )
        else:
            predictions = np.average(binned.targets, axis=0, weights=binned.weights)
        residuals = binned.targets - predictions
        return _Student(residuals, float(binned.weights @ (residuals**2).sum(axis=1)))

    def _sort_by_residual_gain(self, student: _Student) -> list[str]:
        """Importance is shared among correlated columns; the residuals show what is missing."""
        binned = self._binned._replace(targets=student.residuals)
        _, gains, _ = fit_booster(
            binned, self._is_held_out, self._features, binned.bins[:0], self._rng, RESIDUAL_CONFIG
        )
        totals = self._sum_by_column(gains.sum(axis=0))
        return sorted(totals, key=lambda name: -totals[name])

    def _sum_by_column(self, feature_gains: Float64Array) -> dict[str, float]:
        totals = dict.fromkeys(self._names, 0.0)
        for index in self._features.tolist():
            for name in self._sample.sources[index]:
                totals[name] += feature_gains[index]
        return totals

    def _find_near_duplicates(self, name: str) -> set[str]:
        columns = {
            self._sample.names[index]: index
            for index in self._features.tolist()
            if self._sample.names[index] in self._sample.sources[index]
        }
        if name not in columns:  # Only a part of this date column passed the screening.
            return set()
        mask = are_near_duplicates(self._binned, columns[name], [*columns.values()])
        return set(compress(columns, mask))

"""Select columns on all rows, and estimate their skill by nested cross-validation.

The cross-validated skill of the selected columns themselves would be biased upward, as they were
chosen on the same rows. So each fold repeats the screening and the search on its training rows,
and its own first `n` columns are scored on its held-out rows.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from math import sqrt
from typing import NamedTuple

import numpy as np

from splitscore._kernels.arrays import Float64Array, Float64Matrix
from splitscore.execution import threads
from splitscore.selection.sample import SelectionSample, fit_feature_subset
from splitscore.selection.search import ForwardSearch, SearchBudget
from splitscore.selection.teachers import (
    TEACHER_CONFIG,
    Teacher,
    combine_teachers,
    fit_fold_teacher,
)
from splitscore.trees.algorithms.auto.sample import INNER_FOLD_COUNT
from splitscore.trees.algorithms.auto.teacher import BoostingConfig

FINAL_BUDGET = SearchBudget(
    row_count=4_000,
    importance_candidate_count=5,
    residual_candidate_count=5,
    student_config=BoostingConfig(0.4, 30, early_stopping_rounds=6, feature_fraction=1),
)
FOLD_BUDGET = SearchBudget(
    row_count=1_000,
    importance_candidate_count=2,
    residual_candidate_count=2,
    student_config=BoostingConfig(learning_rate=0.6, max_tree_count=7, feature_fraction=1),
)
"""The folds search less, which saves time and tends to understate the skill."""
VALIDATION_CONFIG = BoostingConfig(0.3, 150, early_stopping_rounds=5, feature_fraction=1)
MIN_ROWS_FOR_SHARED_STOPPING = 1_000
"""Early stopping on the scored rows inflates skill by about 3 / rows. With fewer rows than this,
each half of the held-out rows is scored by a model that stops on the other half."""
EARLY_STOPPING_STEPS = 3
"""Without `k`, selection stops after this many columns that together give no improvement."""
MIN_ADDED_SKILL = 0.001
MIN_Z_SCORE = 2.0
"""An improvement must exceed `MIN_ADDED_SKILL`, and this many standard errors."""


class SkillCurve(NamedTuple):
    names: list[str]
    skills: list[float]
    """The skill of each prefix of `names`."""
    all_columns_skill: float


class NestedSelection:
    def __init__(self, sample: SelectionSample, ranked_names: Sequence[str], seed: int) -> None:
        self._sample, self._ranked_names, self._seed = sample, ranked_names, seed % 2**64
        self._folds = range(INNER_FOLD_COUNT)
        self._teachers = threads.map_parallel(self._fit_teacher, self._folds)
        targets, weights = sample.binned.targets, sample.binned.weights
        priors = [
            np.average(targets, axis=0, weights=weights * ~sample.get_held_out_mask(fold))
            for fold in self._folds
        ]
        self._null_errors = np.sum(
            [*map(self._compute_errors, self._folds, priors, strict=True)], axis=0
        )

    def select_columns(self, count: int | None) -> SkillCurve:
        """Select `count` columns, or as many as improve the held-out skill."""
        if count is None:
            errors = self._validate_until_no_improvement()
            names = self._search_all_rows(len(errors))
        else:
            fold_errors = np.zeros((INNER_FOLD_COUNT, count))

            def run_task(fold: int | None) -> list[str]:
                if fold is None:
                    return self._search_all_rows(count)
                fold_errors[fold] = [each.sum() for each in self._iter_fold_errors(fold, count)]
                return []

            names = threads.map_parallel(run_task, [None, *self._folds])[0]
            errors = fold_errors.sum(axis=0).tolist()
        errors.append(sum(threads.map_parallel(self._validate_all_features, self._folds)))
        null_error = self._null_errors.sum()
        *skills, all_columns_skill = (
            float(1 - e / null_error) if null_error else 0.0 for e in errors
        )
        return SkillCurve(names, skills, all_columns_skill)

    def _validate_until_no_improvement(self) -> list[float]:
        """Return the held-out error of each column count, up to the last improvement."""
        iterators = [self._iter_fold_errors(fold, len(self._ranked_names)) for fold in self._folds]
        totals: list[float] = []
        best_errors, best_count = self._null_errors, 0
        while len(totals) < best_count + EARLY_STOPPING_STEPS:
            fold_errors = threads.map_parallel(lambda each: list(islice(each, 1)), iterators)
            if not all(fold_errors):
                break
            errors = np.sum(fold_errors, axis=(0, 1))
            totals.append(errors.sum())
            decreases = best_errors - errors
            standard_error = sqrt(len(decreases) * decreases.var())
            min_decrease = MIN_ADDED_SKILL * (len(totals) - best_count) * self._null_errors.sum()
            # With a rare class, a fold can have too few of its rows to show the variance.
            standard_error = max(standard_error, self._null_errors.mean())
            if decreases.sum() > max(MIN_Z_SCORE * standard_error, min_decrease):
                best_errors, best_count = errors, len(totals)
        return totals[:best_count]

    def _search_all_rows(self, count: int) -> list[str]:
        rng = np.random.default_rng(self._seed)
        teacher = combine_teachers(self._sample.binned, self._teachers, rng)
        rows = np.arange(len(teacher.predictions))
        search = ForwardSearch(self._sample, teacher, rows, self._ranked_names, FINAL_BUDGET, rng)
        return list(search.iter_columns(count))

    def _iter_fold_errors(self, fold: int, max_count: int) -> Iterator[Float64Array]:
        """Yield the held-out errors of the fold's own first 1, 2, ... columns."""
        sample, teacher = self._sample, self._teachers[fold]
        is_held_out, rng = sample.get_held_out_mask(fold), np.random.default_rng([self._seed, fold])
        # Neither the held-out gains nor the ranking, which has seen every row, may guide it.
        teacher = teacher._replace(held_out_gains=teacher.gains)
        names, rows = sorted(self._ranked_names), np.flatnonzero(~is_held_out)
        selected = []
        for name in ForwardSearch(sample, teacher, rows, names, FOLD_BUDGET, rng).iter_columns(
            max_count
        ):
            selected.append(name)
            features = sample.find_features(selected, teacher.features)
            yield self._validate_features(fold, features, VALIDATION_CONFIG, rng)

    def _validate_features(
        self, fold: int, features: Sequence[int], config: BoostingConfig, rng: np.random.Generator
    ) -> Float64Array:
        """Fit a model on the fold's training rows, and return its held-out errors."""
        binned, is_held_out = self._sample.binned, self._sample.get_held_out_mask(fold)
        if len(binned.units) >= MIN_ROWS_FOR_SHARED_STOPPING:
            return self._compute_errors(
                fold, fit_feature_subset(binned, features, is_held_out, config, rng)
            )
        predictions = np.empty_like(binned.targets)
        for half in range(2):
            is_scored = binned.units % 2 == half
            masked = binned._replace(weights=binned.weights * ~(is_held_out & is_scored))
            fitted = fit_feature_subset(masked, features, is_held_out, config, rng)
            predictions[is_scored] = fitted[is_scored]
        return self._compute_errors(fold, predictions)

    def _validate_all_features(self, fold: int) -> float:
        teacher, rng = self._teachers[fold], np.random.default_rng([self._seed, fold])
        if len(teacher.predictions) >= MIN_ROWS_FOR_SHARED_STOPPING:
            return float(self._compute_errors(fold, teacher.predictions).sum())
        return float(
            self._validate_features(fold, teacher.features.tolist(), TEACHER_CONFIG, rng).sum()
        )

    def _fit_teacher(self, fold: int) -> Teacher:
        binned, rng = self._sample.binned, np.random.default_rng([self._seed, fold])
        is_held_out = self._sample.get_held_out_mask(fold)
        return fit_fold_teacher(binned, binned.fold_features[fold], is_held_out, rng)

    def _compute_errors(self, fold: int, predictions: Float64Matrix) -> Float64Array:
        """Return the squared error of each unit, a row or a group; 0 outside the held-out rows."""
        binned = self._sample.binned
        errors = ((binned.targets - predictions) ** 2).sum(axis=1) * binned.weights
        return np.asarray(
            np.bincount(binned.units, errors * self._sample.get_held_out_mask(fold)), float
        )

"""The training distribution of a column, which a model stores so that drift can be measured."""

from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta, Struct

type Count = Annotated[float, Meta(ge=0, le=1e300)]


class TrainingProfile(Struct, frozen=True, omit_defaults=True):
    edges: Sequence[float]
    """The inclusive upper bound of each bin but the last: a value, or an index of a category."""
    counts: Sequence[Count]
    """The rows in each bin, then those with a missing value, then those with a unique category.

    A category that only one row has would be unseen without that row, so the last count estimates
    how many new rows have an unseen category (Good-Turing).
    """
    bounds: tuple[float, float] | None = None
    """The minimum and maximum of a numeric or date column."""

    def __post_init__(self) -> None:
        is_sorted = list(self.edges) == sorted(self.edges)
        if not is_sorted or len(self.counts) != len(self.edges) + 3 or not any(self.counts):
            raise ValueError("a profile needs ascending edges, and 3 more counts than edges")

"""Resolve the column names that options refer to. An exact match wins over a normalized one."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
lazy from difflib import get_close_matches

from splitscore.diagnostics import Option, quote_values
from splitscore.errors import UsageError

_MAX_LISTED_NAMES = 12


def normalize_name(name: str) -> str:
    """Return `name` case-folded and in NFKC, with underscores and whitespace as single spaces."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def fill_empty_names(names: Iterable[object]) -> list[str]:
    """Return unique strings: an empty third name is `column3`, and `x, x` become `x_1, x_2`."""
    filled = [str(name) or f"column{number}" for number, name in enumerate(names, 1)]
    name_counts, suffixes = Counter(filled), Counter[str]()
    for index, name in enumerate(filled):
        while name_counts[filled[index]] > (filled[index] == name):
            suffixes[name] += 1
            filled[index] = f"{name}_{suffixes[name]}"
    return filled


def find_matching_names(names: Sequence[str], requested_name: str) -> list[str]:
    if requested_name in names:
        return [requested_name]
    normalized_name = normalize_name(requested_name)
    return [name for name in names if normalize_name(name) == normalized_name]


def suggest_column_name(names: Sequence[str], requested_name: str) -> str:
    """Return a sentence with the closest of `names`, or with a list of them if none is close."""
    name_by_normalized = {normalize_name(name): name for name in names}
    if closest := get_close_matches(normalize_name(requested_name), name_by_normalized, n=1):
        return f"Did you mean {name_by_normalized[closest[0]]!r}?"
    return f"The columns are {quote_values(names, _MAX_LISTED_NAMES)}."


def find_column(names: Sequence[str], requested_name: str, option: Option) -> str:
    """Return the one name that matches `requested_name`, which is the value of `option`."""
    matches = find_matching_names(names, requested_name)
    if not matches:
        suggestion = suggest_column_name(names, requested_name)
        raise UsageError(
            "unknown-column", t"{option}: there is no column {requested_name!r}. {suggestion}"
        )
    if len(matches) > 1:
        raise UsageError(
            "ambiguous-column",
            t"{option}: {requested_name!r} matches {quote_values(matches)}. Use the exact case.",
        )
    return matches[0]


def find_columns(names: Sequence[str], entries: Sequence[str], option: Option) -> list[str]:
    """Resolve comma-separated `entries`. A name may contain commas: the longest match wins."""
    exact_names = set(names)
    max_piece_count = 1 + max((name.count(",") for name in names), default=0)
    resolved = []
    for entry in entries:
        pieces, start = entry.split(","), 0
        while start < len(pieces):
            stop = min(len(pieces), start + max_piece_count)
            while stop > start + 1 and not find_matching_names(names, ",".join(pieces[start:stop])):
                stop -= 1
            name, start = ",".join(pieces[start:stop]), stop
            if name.strip():
                resolved.append(name if name in exact_names else find_column(names, name, option))
    return list(dict.fromkeys(resolved))


def find_conflicting_names(names: Sequence[str], classes: Sequence[str]) -> list[str]:
    """Return the names that equal another, or a column that `predict` adds, ignoring case."""
    counts = Counter(map(str.lower, [*names, "prediction", "leaf", *(f"p_{x}" for x in classes)]))
    return [name for name in names if counts[name.lower()] > 1]


def find_class(classes: Sequence[str], label: str, option: Option) -> str:
    """Return the class that `label` names. An exact match wins; otherwise case is ignored."""
    matches = find_matching_names(classes, label)
    if len(matches) != 1:
        raise UsageError(
            "unknown-class",
            t"{option}: the target has no class {label!r}, only {quote_values(classes, 12)}.",
        )
    return matches[0]

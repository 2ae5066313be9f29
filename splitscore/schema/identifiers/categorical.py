"""The identifier rules for categorical columns."""

import re
from collections.abc import Sequence
from itertools import filterfalse, islice

from splitscore.data.dataset import IdentifierFlag
from splitscore.schema.identifiers.column_profile import (
    HIGH_CARDINALITY,
    MEDIUM_CARDINALITY,
    ColumnProfile,
)

_SAMPLE_SIZE, _MAX_LABEL_LENGTH = 48, 80
_MAX_ROWS_PER_ENTITY = 25  # a vendor or a campaign with more rows is a useful category

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# Times and amounts that were not parsed as dates or numbers.
_QUANTITY = "|".join(
    [
        r"(?:.*[ t])?\d\d?:\d\d(?::\d\d)?(?:\.\d+)?(?: ?[a-z+-].*)?",  # 9:30 pm
        r"(?:\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?|\d{4}[-/.]\d\d?[-/.]\d\d?)(?: .*)?",  # 1/2/2020
        r"(?:1[89]|20)\d\d[-/ ]?[qwm]?\d\d?|q\d\W?\d+",  # 2020 Q1
        rf"[\d\W]*{_MONTH}\W+\d[\d\W]*|\d+\W{_MONTH}",  # 1-Sep-09
        r"[<>~$€£(\[-]*\d+(?:,\d{3})*[.,]\d+\D*|[<>~$€£] ?\d+\D*|\d+ ?(?:%|[a-z]{2,3})",  # 1.5 kg
        r"[(\[]?[\d.]{1,3} ?(?:[-,/]|to) ?[\d.]{1,3}[)\]]?",  # 10-19, 120/80
        r"\W*\d+\.\d+[, -]+\d+\.\d+\W*",  # (48.40, -19.47)
    ]
)
_CONCLUSIVE_REGEXES = {
    "a UUID or hash": r"\{?(?=.*\d)(?=.*[a-f])[\da-f]{8}[\da-f-]{4,}\}?",
    "a MAC address": r"(?:[\da-f]{2}[:-]){5}[\da-f]{2}",
    "an e-mail address": r"[^@ ]+@[^@ ]+\.\w+",
}
_LONG_CODE = r"[a-z#]\D{0,11}\d{4}[\w/-]*|\+?(?:[ ()./-]{0,2}\d){7,}"  # INV-1042, 555 010 0199
_SHORT_CODE = r"\D*\d+[a-z]?"  # B07
_TOKEN = r"(?=.*\d[a-z])[\w-]{10,}"  # cus_jp3k4xtnvw


def detect_categorical_identifier(profile: ColumnProfile) -> IdentifierFlag | None:
    if flag := profile.detect_by_identifier_name():
        return flag
    is_high_cardinality = profile.cardinality >= HIGH_CARDINALITY
    if not (
        is_high_cardinality or profile.unique_fraction >= 0.5 or profile.has_many_individuals()
    ):
        return None
    sample = _sample_labels(profile.column.categories)
    for description, regex in _CONCLUSIVE_REGEXES.items():
        if _is_majority_match(regex, sample):
            return profile.make_flag(f"each {description}")
    if profile.name_hint == "time" or (profile.name_hint == "quantity" and not is_high_cardinality):
        return None
    if _is_majority_match(r"\d{16,}", sample):
        return profile.make_flag("each a number too long for an amount")
    if flag := _detect_by_entity_name(profile, sample):
        return flag
    if profile.may_be_small_categorical():
        return None
    flag = _detect_by_values(profile, sample)
    return flag if flag and not _are_quantities(profile, sample) else None


def _are_quantities(profile: ColumnProfile, sample: list[str]) -> bool:
    if _is_majority_match(r"-?\d{1,7}", sample):
        # Integers among a few invalid values, unless they are padded to one width like codes.
        return profile.name_hint == "quantity" or len(set(map(len, sample))) > 1
    return _is_majority_match(_QUANTITY, sample)


def _detect_by_entity_name(profile: ColumnProfile, sample: list[str]) -> IdentifierFlag | None:
    hint, has_many_values = profile.name_hint, profile.cardinality >= MEDIUM_CARDINALITY
    if hint == "entity" and (has_many_values or profile.unique_fraction >= 0.9):
        is_category = 1 / profile.unique_fraction > _MAX_ROWS_PER_ENTITY
        if profile.has_many_individuals() or not is_category:
            return profile.make_flag("and it is named after what they identify", may_collide=True)
    if hint in ("entity", "unit") and has_many_values and _is_majority_match(_SHORT_CODE, sample):
        return profile.make_flag("and it is named after what they number")
    return None


def _detect_by_values(profile: ColumnProfile, sample: list[str]) -> IdentifierFlag | None:
    may_be_code = profile.name_hint not in ("category", "quantity")
    if may_be_code and _is_majority_match(_LONG_CODE, sample):
        return profile.make_flag("each a code with a long number")
    if may_be_code and len(set(map(len, sample))) == 1 and _is_majority_match(_TOKEN, sample):
        return profile.make_flag("each a fixed-length token of letters and digits")
    if profile.unique_fraction >= 0.7:
        return profile.make_flag("so a value identifies its row", may_collide=True)
    is_numbered = may_be_code and _is_majority_match(_SHORT_CODE, sample)
    return profile.detect_by_repetition(is_numbered=is_numbered)


def _sample_labels(categories: Sequence[str]) -> list[str]:
    """Return evenly spaced labels, because decoding all of a large column is slow."""
    size = min(_SAMPLE_SIZE, len(categories))
    labels = (categories[index * len(categories) // size] for index in range(size))
    return [label[:_MAX_LABEL_LENGTH].strip().lower() for label in labels]


def _is_majority_match(regex: str, sample: list[str]) -> bool:
    """Return whether at least 75% of `sample` matches, stopping at the decisive mismatch."""
    mismatches = filterfalse(re.compile(regex).fullmatch, sample)
    return next(islice(mismatches, len(sample) // 4, None), None) is None

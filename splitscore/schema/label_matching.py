"""Match labels with categories. Exported code embeds this, so it uses only the standard library."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import cache

_MATCH_STEPS = {
    "exact": ("number", "truth"),
    "cased": ("spacing", "number"),
    "caseless": ("spacing", "case", "number"),
}
_ASCII_FORMS = {"’": "'", "‘": "'", "“": '"', "”": '"', "–": "-", "—": "-", "\u200b": "", "\t": " "}
BOOLEAN_LABELS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False),
}


def normalize_label(label: str) -> str:
    """Return `label` in NFKC, with ASCII punctuation, single spaces and no final period.

    A period is removed only after a letter. `label` may also be a NUL-separated batch.
    """
    label = unicodedata.normalize("NFKC", label).replace("\r\n", "\n")
    for character, replacement in _ASCII_FORMS.items():
        label = label.replace(character, replacement)
    while "  " in label:
        label = label.replace("  ", " ")
    return re.sub(r"\.(?<=[^\W\d]\.)(?=\0|\Z)", "", label) if "." in label else label


def get_label_key(label: str, step: str) -> str:
    """Return the form under which labels are compared in one step of `get_match_steps`."""
    if step == "number":  # A spreadsheet saves the code 007 as 7, and pandas the class 1 as 1.0.
        match = re.fullmatch(r"\s*(-?)0*(\d+)(?:[.,](\d*?)0*)?\s*", label)
        return f"{match[1]}{match[2]}.{match[3] or ''}" if match else label
    if step == "truth":  # A DataFrame holds both TRUE and true as True.
        return label.lower() if label.lower() in ("true", "false") else label
    key = normalize_label(label).strip(" \0\r\n")
    if step == "spacing":
        return key
    key = key.casefold()
    if step == "boolean" and key in BOOLEAN_LABELS:
        return "true" if BOOLEAN_LABELS[key] else "false"
    return key


def get_match_steps(categories: Sequence[str], match_mode: str | None) -> tuple[str, ...]:
    """Return the normalizations under which a label may match a category, strictest first."""
    steps = _MATCH_STEPS[match_mode or "caseless"]
    # Beside `M`, the category `F` is not a boolean.
    is_boolean = all(get_label_key(category, "case") in BOOLEAN_LABELS for category in categories)
    return (*steps, "boolean") if is_boolean else steps


def build_label_matcher(
    categories: Sequence[str], match_mode: str | None, missing_tokens: Collection[str]
) -> Callable[[str], int | None]:
    """Return a function from a label to its index in `categories`, or None if it has none.

    A key that several categories share matches none of them.
    """
    code_by_category = {category: code for code, category in enumerate(categories)}
    tokens = set(missing_tokens) - code_by_category.keys()
    steps = get_match_steps(categories, match_mode)

    @cache
    def get_codes_by_key(step: str) -> dict[str, int]:
        keys = [get_label_key(category, step) for category in categories]
        key_counts = Counter(keys)
        return {key: code for code, key in enumerate(keys) if key_counts[key] == 1}

    def match_label(label: str) -> int | None:
        code = code_by_category.get(label)
        if code is None and label.strip() not in tokens:
            for step in steps:
                if (code := get_codes_by_key(step).get(get_label_key(label, step))) is not None:
                    break
        return code

    return match_label

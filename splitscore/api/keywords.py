"""Convert the keyword arguments of the Python API to option groups."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any
lazy from difflib import get_close_matches

import numpy as np

from splitscore.api.observer import Observer
from splitscore.diagnostics import Option
from splitscore.errors import UsageError
from splitscore.options import Declaration, OptionGroup, RuntimeOptions


def parse_keywords(
    keywords: Mapping[str, Any], *groups: type[OptionGroup], other_names: Sequence[str] = ()
) -> list[Any]:
    """Return an instance of each of `groups`, and last an `Observer` with the runtime options.

    An undeclared keyword raises `TypeError`, which may suggest one of the caller's `other_names`.
    """
    groups = *groups, RuntimeOptions
    known_names = [*other_names, *(name for group in groups for name in group.get_declarations())]
    for name in keywords:
        if name not in known_names:
            matches = get_close_matches(name, known_names, n=1)
            valid_names = ", ".join(known_names)
            hint = f"Did you mean {matches[0]!r}?" if matches else f"Valid keywords: {valid_names}."
            raise TypeError(f"Unknown keyword {name!r}. {hint}")
    options: list[Any] = [create_options(group, keywords) for group in groups]
    return [*options[:-1], Observer(options[-1])]


def create_options[Group: OptionGroup](group: type[Group], keywords: Mapping[str, Any]) -> Group:
    """Construct `group` from the keywords that it declares. None selects the default."""
    declarations = group.get_declarations()
    values = {
        name: _convert_value(declarations[name], value)
        for name, value in keywords.items()
        if name in declarations and value is not None
    }
    return group(**values)


def _convert_value(declaration: Declaration, value: Any) -> Any:
    """Convert `value` to the type that the command line would give for the option."""
    if declaration.value_type is str:  # A DataFrame's column label may be a number or a tuple.
        if not isinstance(value, Hashable):
            raise UsageError(
                "invalid-option-value",
                t"{Option(declaration.name)} takes one name, not a {type(value).__name__}.",
            )
        return str(value)
    if declaration.is_list:
        if isinstance(value, Mapping):
            return [f"{key}={_format_mapping_item(item)}" for key, item in value.items()]
        is_collection = isinstance(value, Iterable) and not isinstance(value, str)
        entries = [str(entry) for entry in (value if is_collection else [value])]
        if declaration.name == "columns" and not entries:  # ReadOptions reads () as all columns.
            raise UsageError(
                "invalid-option-value",
                t"{Option('columns')} is empty. Name a column, or omit it to use all columns.",
            )
        return entries
    value = value.item() if isinstance(value, np.generic) else value
    declaration.validate_value(value)
    return float(value) if declaration.value_type is float else value


def _format_mapping_item(item: Any) -> str:
    """Write a collection, such as the levels of `ordinal`, as one CSV row."""
    if isinstance(item, str) or not isinstance(item, Iterable):
        return str(item)
    return ",".join('"' + str(entry).replace('"', '""') + '"' for entry in item)

"""Parse a SQL condition, and list the columns that it reads."""

import logging
from functools import cache
from string.templatelib import Template

import sqlglot
from sqlglot import exp

from splitscore.diagnostics import Option, quote_value
from splitscore.errors import UsageError

DIALECT = "sqlite"
"""It accepts every common way to quote a name: double quotes, backticks and brackets."""

# sqlglot logs a warning for a statement that it cannot parse, which is reported as an error here.
logging.getLogger("sqlglot").addHandler(logging.NullHandler())


def create_condition_error(option: Option, text: str, reason: Template) -> UsageError:
    return UsageError("invalid-condition", t"{option}: cannot use {quote_value(text)}: {reason}.")


@cache
def parse_condition(text: str, option: Option) -> exp.Expr:
    try:
        return sqlglot.parse_one(text, dialect=DIALECT)
    except sqlglot.errors.SqlglotError as error:
        details = getattr(error, "errors", None)
        location = f" near {quote_value(details[0]['highlight'] or '')}" if details else ""
    except RecursionError:
        location = ": it is nested too deeply"
    raise create_condition_error(
        option,
        text,
        t"""invalid SQL{location}. Write 'single quotes' around a string, and "double quotes" """
        t"around a column name that has spaces or symbols",
    )


def get_column_name(node: exp.Column) -> str:
    """Return the whole dotted name, such as `Sepal.Length`, since no condition names a table."""
    return ".".join(part.name for part in node.parts)


def list_column_names(text: str, option: Option) -> list[str]:
    nodes = parse_condition(text, option).find_all(exp.Column, bfs=False)
    return list(dict.fromkeys(map(get_column_name, nodes)))

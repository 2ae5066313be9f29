"""Names, literals and short expressions in one dialect, written by sqlglot."""

import json
import re
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cache
from math import ulp
from typing import Literal

import sqlglot
from sqlglot import exp
from sqlglot.generator import Generator

from splitscore.diagnostics import Option, quote_value
from splitscore.errors import DataError
from splitscore.export.inputs import MAX_EXACT_DIGITS
from splitscore.export.sql.dialects import Dialect
from splitscore.formatting import EPOCH, escape_control_characters

type ValueType = Literal["text", "label", "number", "timestamp"]
type Arm = tuple[exp.Expr, exp.Expr]

_MICROSECOND = timedelta(microseconds=1)
_NAME_PART = r'"(?:[^"]|"")+"|`[^`]+`|[^"`.]+'


class Writer:
    """Its results are rendered fragments, so expressions can share them without a copy."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self._generator = sqlglot.Dialect.get_or_raise(dialect.sqlglot_name).generator()
        self._render_string = cache(self._render_string)  # type: ignore[method-assign]

    def render_sql(self, expression: exp.Expr | str) -> str:
        sql: str = self._generator.sql(expression)
        # The pretty printer would indent after a line break in a name.
        return sql.replace("\n", Generator.SENTINEL_LINE_BREAK)

    def build_fragment(self, expression: exp.Expr) -> exp.Expr:
        """Return `expression` as a fragment that is printed on one line."""
        return exp.Var(this=self.render_sql(expression))

    def fill_template(
        self, template: str, *values: exp.Expr | str, **named: exp.Expr | str
    ) -> exp.Expr:
        """Substitute expressions in a template of the dialect's SQL. A `str` is SQL too."""
        rendered = {key: self.render_sql(value) for key, value in named.items()}
        return exp.Var(this=template.format(*map(self.render_sql, values), **rendered))

    def quote_name(self, name: str) -> exp.Identifier:
        limit = self.dialect.max_name_bytes
        if "\0" in name or len(name.encode(errors="replace")) > limit:
            reason = "contains a NUL character" if "\0" in name else f"is over {limit} bytes long"
            raise DataError(
                "invalid-sql-identifier",
                t"The name {quote_value(name)} {reason}, which this SQL does not allow. Rename it.",
            )
        if self.dialect.sqlglot_name == "bigquery" and re.search(r"[\\`.\n\r]", name):
            raise DataError(
                "invalid-sql-identifier",
                t"The name {quote_value(name)} has a character that "
                t"{Option('dialect', 'bigquery')} does not allow. Rename it.",
            )
        return exp.Identifier(this=name, quoted=True)

    def quote_table(self, name: str) -> exp.Expr:
        """Quote the parts of `table` or `schema.table`, each of which may be quoted already."""
        parts = [name]
        if re.fullmatch(rf"(?:{_NAME_PART})(?:\.(?:{_NAME_PART}))*", name):
            parts = [
                part[1:-1].replace(2 * part[0], part[0]) if part[0] in '"`' else part
                for part in re.findall(_NAME_PART, name)
            ]
        return exp.Var(this=".".join(self.render_sql(self.quote_name(part)) for part in parts))

    def build_string(self, value: str) -> exp.Expr:
        return exp.Var(this=self._render_string(value))

    def _render_string(self, value: str) -> str:
        """Write invisible characters as codes, which no terminal or editor alters."""
        if value.isprintable() and Generator.SENTINEL_LINE_BREAK not in value:
            return self.render_sql(exp.Literal.string(value))
        if self.dialect.character is None:
            escaped = json.dumps(value).replace("__", "_\\u005f")
            return f"({self.render_sql(exp.Literal.string(escaped))} ->> '$')"
        parts: list[exp.Expr] = []
        for piece in re.findall(r"[ -^`-~]+|.", value, re.DOTALL):
            is_literal = piece.isprintable()
            code = self.fill_template(self.dialect.character, str(ord(piece[0])))
            parts.append(exp.Literal.string(piece) if is_literal else code)
        return self.render_sql(self.concatenate_strings(*parts))

    def concatenate_strings(self, *parts: exp.Expr) -> exp.Expr:
        if len(parts) == 1:
            return parts[0]
        if self.dialect.sqlglot_name == "mysql":
            return call_function("CONCAT", *parts)
        return exp.Var(this=f"({' || '.join(map(self.render_sql, parts))})")

    def build_number(self, value: float, is_result: bool = False) -> exp.Expr:
        """Return a literal that is exactly `value`. A result is a double even if it is short."""
        if 0 < abs(value) < 1e-280 and self.dialect.regex_search is None:
            # SQLite parses these inexactly, but a power of two scales exactly.
            scaled, scale = self.build_number(value * 2.0**200), self.build_number(2.0**200)
            return self.fill_template("({} / {})", scaled, scale)
        digits = repr(float(value)).removesuffix(".0")
        # SQLite rounds twice, so it may misparse digits that are nearly halfway to the next double.
        if len(digits) > 5 and abs(float(Decimal(digits) - Decimal(value))) > 0.45 * ulp(value):
            digits = f"{value:.18g}"
        needs_exponent = is_result or len(digits) > MAX_EXACT_DIGITS
        if needs_exponent and "e" not in digits and not self.dialect.has_exact_decimals:
            digits += "e0"
        return exp.Literal(this=digits, is_string=False)

    def build_timestamp(self, microseconds: int) -> exp.Expr | None:
        """Return None if the date is after the year 9999."""
        if microseconds > (datetime.max - EPOCH) // _MICROSECOND:
            return None
        microseconds = max(microseconds, (datetime.min - EPOCH) // _MICROSECOND)
        # Without trailing zeros, only earlier dates sort before it as strings.
        text = (EPOCH + microseconds * _MICROSECOND).isoformat(" ")
        text = text.rstrip("0") if "." in text else text.removesuffix(" 00:00:00")
        if self.dialect.regex_search is None:
            return self.build_string(text if "." in text else text.removesuffix(":00"))
        return self.fill_template(
            "CAST({} AS {})", self.build_string(text), self.dialect.timestamp_type
        )

    def build_membership(self, value: exp.Expr, strings: Iterable[str]) -> exp.Expr:
        literals = [*map(self.build_string, strings)]
        if len(literals) == 1:
            return self.build_fragment(exp.EQ(this=value, expression=literals[0]))
        return self.build_fragment(exp.In(this=value, expressions=literals))

    def build_search(self, text: exp.Expr, pattern: str) -> exp.Expr:
        assert self.dialect.regex_search
        return self.fill_template(self.dialect.regex_search, text, self.build_string(pattern))

    def build_error(
        self, column: str, problem: str, text: exp.Expr, value_type: ValueType
    ) -> exp.Expr:
        """Return an expression that fails with a message about the value `text` of `column`."""
        prefix = f"Column {escape_control_characters(column)} {problem}"
        message = self.concatenate_strings(self.build_string(f"{prefix}: "), text)
        return self.fill_template(self.dialect.error, message, type=self.get_type(value_type))

    def get_type(self, value_type: ValueType) -> str:
        if value_type == "number":
            return self.dialect.double_type
        is_timestamp = value_type == "timestamp" and self.dialect.regex_search
        return self.dialect.timestamp_type if is_timestamp else "TEXT"


def call_function(name: str, *arguments: exp.Expr) -> exp.Expr:
    return exp.Anonymous(this=name, expressions=list(arguments))


def build_case(
    arms: Sequence[Arm], default: exp.Expr | None = None, operand: exp.Expr | None = None
) -> exp.Expr:
    if not arms:
        return default or exp.Null()
    ifs = [exp.If(this=condition, true=result) for condition, result in arms]
    return exp.Case(this=operand, ifs=ifs, default=default)


def build_integer(value: int) -> exp.Expr:
    return exp.Literal(this=str(value), is_string=False)

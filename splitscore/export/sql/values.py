"""Read a table column of any SQL type as a double or a UTC timestamp.

The value's text only selects the conversion. Text that none fits is an error if it has a digit,
as `$1,200` does, and otherwise a missing value, as `NA` and `NaN` are.
"""

from collections.abc import Iterator

from sqlglot import exp

from splitscore.export import python_runtime as patterns
from splitscore.export.inputs import InputColumn
from splitscore.export.sql.layers import Layers
from splitscore.export.sql.writer import (
    Arm,
    ValueType,
    Writer,
    build_case,
    build_integer,
    call_function,
)
from splitscore.formatting import escape_control_characters
from splitscore.schema.label_matching import BOOLEAN_LABELS

_FULL_WIDTH_DIGITS = "０１２３４５６７８９"
# For engines without regular expressions. JSON has no leading zeros, `.5` or `+5`.
_IS_NUMBER = (
    "{0} GLOB '*[0-9]' AND (JSON_VALID({0}) OR RTRIM({0}, '0123456789') IN ('', '.', '-.', '+'))"
)
_HAS_DATE = (
    "{0} GLOB '[0-9][0-9][0-9][0-9]-[01][0-9]-[0-3][0-9]*'"
    " AND SUBSTR({0}, 6, 2) BETWEEN '01' AND '12' AND SUBSTR({0}, 9, 2) BETWEEN '01' AND '31'"
    " AND SUBSTR({0}, 6, 5) NOT IN ('02-30', '02-31', '04-31', '06-31', '09-31', '11-31')"
    " AND (SUBSTR({0}, 6, 5) <> '02-29' OR CAST(SUBSTR({0}, CASE SUBSTR({0}, 3, 2)"
    " WHEN '00' THEN 1 ELSE 3 END, 2) AS INT) % 4 = 0)"
)
_HAS_LOCAL_TIME = (
    "(LENGTH({0}) = 10 OR SUBSTR({0}, 11) GLOB ' [0-2][0-9]:[0-5][0-9]*'"
    " AND SUBSTR({0}, 12, 2) < '24' AND LTRIM(SUBSTR({0}, 12), '0123456789:.') = '')"
)
_WITHOUT_UTC_SUFFIX = (
    "REPLACE(REPLACE(REPLACE(RTRIM({0}, 'Z') || '$', '+00:00$', ''), '+00$', ''), '$', '')"
)
# PostgreSQL's error for a day that does not exist would not name the column.
_NOT_LEAP = "([02468][1235679]|[13579][01345789])"
_NONEXISTENT_DAY = f"^(0000|....-(02-3|(0[469]|11)-31)|(..{_NOT_LEAP}|{_NOT_LEAP}00)-02-29)"


class ValueReader:
    """Adds the helpers for one column. Each `read_` method returns the last of them."""

    def __init__(self, writer: Writer, layers: Layers, column: InputColumn, value: exp.Expr):
        self._writer, self._layers, self._column, self._value = writer, layers, column, value
        self._dialect = writer.dialect
        self._text = writer.fill_template(
            "TRIM({})", writer.fill_template(writer.dialect.text, value)
        )

    def read_number(self) -> exp.Expr:
        writer, column = self._writer, self._column
        if column.is_plain:
            return self._read_plain_number()
        text = self._add_text_helper(self._text)
        cast = f"CAST({{value}} AS {self._dialect.double_type})"
        template = cast if column.widens_float32 else self._dialect.number
        digits, number = text, writer.fill_template(template, value=self._value, text=text)
        arms: list[Arm] = []
        if column.min_bare_percentage:
            digits = writer.fill_template("TRIM(REPLACE({}, '%', ''))", text)
            is_bare = writer.fill_template("{} = {}", digits, text)
            number = writer.build_fragment(
                build_case([(is_bare, number)], writer.fill_template(cast, value=digits))
            )
            error = writer.build_error(
                column.name, f"needs {patterns.PERCENT_HINT}", text, "number"
            )
            minimum = writer.build_number(column.min_bare_percentage)
            condition = "{0} AND {1} <> 0 AND ABS({1}) < {2}"
            arms.append((writer.fill_template(condition, is_bare, number, minimum), error))
        overflows = writer.fill_template(self._dialect.overflows, number=number, text=digits)
        arms.insert(0, (overflows, exp.Null()))
        if column.rejects_period:
            is_text = writer.fill_template(self._dialect.is_text, self._value)
            condition = "{0} LIKE '%.%' AND {1}"
            if column.rejects_period == "always":
                condition = "{0} LIKE '%.%' AND ({1} OR {2} <> ROUND({2}))"
            problem = "had periods as thousands separators in training; convert it to a number"
            error = writer.build_error(column.name, problem, text, "number")
            arms.append((writer.fill_template(condition, text, is_text, number), error))
        for missing_number in column.missing_numbers:
            number = call_function("NULLIF", number, writer.build_number(missing_number))
        arms = [(build_is_number(writer, digits), writer.build_fragment(build_case(arms, number)))]
        return self._add_value_helper(1, [*arms, *self._iter_boolean_arms(text)], text, "number")

    def _read_plain_number(self) -> exp.Expr:
        writer, dialect, name = self._writer, self._dialect, self._column.name
        text = writer.fill_template(dialect.text, self._value)
        number = writer.fill_template(
            dialect.plain_number,
            value=self._value,
            has_digit=self._build_has_digit(text),
            number=writer.fill_template(dialect.number, value=self._value, text=text),
            error=writer.build_error(name, "needs a number", self._value, "number"),
            message=writer.build_string(f"Column {escape_control_characters(name)} needs a number"),
        )
        case = writer.build_fragment(build_case([*self._iter_boolean_arms(self._text)], number))
        return self._layers.add_helper(0, name, "value", case, "number")

    def _iter_boolean_arms(self, text: exp.Expr) -> Iterator[Arm]:
        for truth in (True, False) if self._column.is_boolean else ():
            labels = [x for x, value in BOOLEAN_LABELS.items() if value == truth and x.isalpha()]
            is_label = self._writer.build_membership(call_function("LOWER", text), labels)
            yield is_label, build_integer(int(truth))

    def _build_has_digit(self, text: exp.Expr) -> exp.Expr:
        if self._dialect.regex_search:
            return self._writer.build_search(text, "[0-9]")
        return self._writer.fill_template("{} GLOB '*[0-9]*'", text)

    def _read_plain_date(self) -> exp.Expr:
        writer, dialect, text, name = self._writer, self._dialect, self._text, self._column.name
        if dialect.regex_search:
            is_iso = writer.build_search(text, "^[0-9]{4}-..-..(.[0-9:.]+)?$")
            date = writer.fill_template(dialect.timestamp, value=self._value, text=text)
        else:
            is_iso = writer.fill_template("RTRIM({}, '0123456789:. T') GLOB '????-??-'", text)
            date = writer.fill_template("REPLACE({}, 'T', ' ')", text)
        error = writer.build_error(name, "needs an ISO 8601 date with no zone", text, "timestamp")
        arms = [
            *self._iter_session_arms(text),
            (is_iso, date),
            (self._build_has_digit(text), error),
        ]
        return self._layers.add_helper(
            0, name, "value", writer.build_fragment(build_case(arms)), "timestamp"
        )

    def _iter_session_arms(self, text: exp.Expr) -> Iterator[Arm]:
        if template := self._dialect.timestamp_needs_utc:
            problem = "depends on the session; run SET time_zone = '+00:00'"
            error = self._writer.build_error(self._column.name, problem, text, "timestamp")
            yield self._writer.fill_template(template, value=self._value, text=text), error

    def read_clock(self) -> exp.Expr:
        """Read `h:mm`, `m:ss` or `h:mm:ss` as seconds."""
        writer, clock = self._writer, self._column.clock
        padded = writer.concatenate_strings(writer.build_string("0"), self._text)
        has_one_digit = writer.fill_template("SUBSTR({}, 2, 1) = ':'", self._text)
        text = self._add_text_helper(build_case([(has_one_digit, padded)], self._text))

        def read_field(start: int, length: int = 2) -> exp.Expr:
            template = f"CAST(SUBSTR({{}}, {start}, {length}) AS {self._dialect.double_type})"
            return writer.fill_template(template, text)

        def build_condition(glob: str, suffix: str = "") -> exp.Expr:
            if self._dialect.regex_search:
                return writer.build_search(text, f"^{glob}{suffix}$")
            if not suffix:
                return writer.fill_template("{} GLOB '{}'", text, glob)
            template = "{0} GLOB '{1}*' AND RTRIM(SUBSTR({0}, 9), '0123456789') IN ('', '.')"
            return writer.fill_template(template + " AND LENGTH({0}) < 16", text, glob)

        two_fields, fields = "[0-9][0-9]:[0-5][0-9]", (read_field(1), read_field(4))
        seconds = "3600 * {} + 60 * {}" if clock == "time" else "60 * {} + {}"
        arms = [(build_condition(two_fields), writer.fill_template(seconds, *fields))]
        if clock != "minutes":  # A loader stores m:ss as a time with three fields.
            seconds = "ROUND(1e6 * (3600 * {} + 60 * {} + {})) / 1e6"
            condition = build_condition(f"{two_fields}:[0-5][0-9]", "([.][0-9]{1,6})?")
            if clock == "duration" and self._dialect.sqlglot_name == "duckdb":
                condition = writer.fill_template(
                    "{} AND TYPEOF({}) <> 'TIME'", condition, self._value
                )
            arms.append((condition, writer.fill_template(seconds, *fields, read_field(7, 9))))
        return self._add_value_helper(1, arms, text, "number")

    def read_date(self) -> exp.Expr:
        if self._column.is_plain:
            return self._read_plain_date()
        if not self._dialect.regex_search:
            return self._read_date_as_text()
        writer, dialect = self._writer, self._dialect
        text = self._add_text_helper(self._text)
        operands = {"value": self._value, "text": text}
        date, time = patterns.DATE_PATTERN, patterns.TIME_PATTERN
        arms: list[Arm] = [
            (writer.build_search(text, pattern), writer.fill_template(template, **operands))
            for pattern, template in [
                (f"^{date}({time})?$", dialect.timestamp),
                (f"^{date}{time}{patterns.ZONE_PATTERN}$", dialect.zoned_timestamp),
            ]
        ]
        arms[:0] = self._iter_session_arms(text)
        if dialect.sqlglot_name == "postgres":
            arms.insert(0, (writer.build_search(text, _NONEXISTENT_DAY), exp.Null()))
        # The other engines convert a day that does not exist to NULL.
        parsed = self._layers.add_helper(
            1, self._column.name, "parsed", build_case(arms), "timestamp"
        )
        is_parsed = writer.fill_template("{} IS NOT NULL", parsed)
        return self._add_value_helper(2, [(is_parsed, parsed)], text, "timestamp")

    def _read_date_as_text(self) -> exp.Expr:
        """SQLite has no timestamp type, but ISO 8601 strings in UTC sort chronologically."""
        writer = self._writer
        text = self._add_text_helper(self._text)
        spaced = writer.fill_template("REPLACE({}, 'T', ' ')", text)
        in_utc, problem = writer.fill_template(_WITHOUT_UTC_SUFFIX, spaced), None
        if self._dialect.zoned_timestamp:
            has_offset = writer.fill_template("{} GLOB '*:*[-+][0-9][0-9]:[0-9][0-9]'", text)
            converted = writer.fill_template(self._dialect.zoned_timestamp, text=text)
            in_utc = build_case([(has_offset, converted)], in_utc)
        else:
            problem = "needs an ISO 8601 date in UTC; for other zones, export with a dialect"
        in_utc = self._layers.add_helper(1, self._column.name, "utc", in_utc, "text")
        is_valid = writer.fill_template(
            "{} AND {}",
            writer.fill_template(_HAS_DATE, text),
            writer.fill_template(_HAS_LOCAL_TIME, in_utc),
        )
        return self._add_value_helper(2, [(is_valid, in_utc)], text, "timestamp", problem)

    def _add_text_helper(self, text: exp.Expr) -> exp.Expr:
        """Return `text`, or NULL for a missing token."""
        if tokens := self._column.missing_tokens:
            text = build_case(
                [(self._writer.build_membership(self._text, tokens), exp.Null())], text
            )
        return self._layers.add_helper(0, self._column.name, "text", text, "text")

    def _add_value_helper(
        self,
        layer_index: int,
        arms: list[Arm],
        text: exp.Expr,
        value_type: ValueType,
        problem: str | None = None,
    ) -> exp.Expr:
        writer, name = self._writer, self._column.name
        if self._dialect.regex_search:
            has_digit = writer.build_search(text, patterns.DIGIT_PATTERN)
        else:  # DuckDB's GLOB compares bytes.
            template = "{0} GLOB '*[0-9]*' OR TRIM({0}, {1}) <> {0}"
            has_digit = writer.fill_template(
                template, text, writer.build_string(_FULL_WIDTH_DIGITS)
            )
        problem = problem or f"needs {patterns.EXPECTED_FORMATS[self._column.kind]}"
        case = build_case([*arms, (has_digit, writer.build_error(name, problem, text, value_type))])
        return self._layers.add_helper(layer_index, name, "value", case, value_type)


def build_is_number(writer: Writer, text: exp.Expr) -> exp.Expr:
    if writer.dialect.regex_search:
        return writer.build_search(text, f"^{patterns.NUMBER_PATTERN}$")
    return writer.fill_template(_IS_NUMBER, text)


def read_date_part(writer: Writer, layers: Layers, column: InputColumn, date: exp.Expr) -> exp.Expr:
    assert column.part
    template, first_value = writer.dialect.date_parts[column.part]
    arms = [
        (build_integer(value), writer.build_string(label))
        for value, label in enumerate(column.categories, first_value)
        if label is not None
    ]
    case = writer.build_fragment(build_case(arms, operand=writer.fill_template(template, date)))
    return layers.add_helper(3, column.name.removesuffix(")"), "value", case, "label")

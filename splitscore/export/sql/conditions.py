"""The conditions under which a split routes a row to each of its steps."""

from collections.abc import Iterator, Mapping

from sqlglot import exp

from splitscore.export.plan import CategoryLookup, ExportPlan, Lookup, RangeLookup
from splitscore.export.sql.labels import LabelKeys
from splitscore.export.sql.writer import Writer, build_case, call_function

_MAX_ARGUMENTS = 100
"""A function in SQLite takes at most 127."""
_OPERATORS = {"<": (exp.LT, exp.GTE), "<=": (exp.LTE, exp.GT)}


class Conditions:
    def __init__(
        self,
        writer: Writer,
        plan: ExportPlan,
        inputs: Mapping[str, exp.Expr],
        label_keys: Mapping[str, LabelKeys | None],
    ) -> None:
        """An input with `label_keys` is a key, which may belong to no category, as a NULL does."""
        self._writer, self._plan, self._inputs = writer, plan, inputs
        self._label_keys = label_keys
        self._predicates: dict[int, tuple[list[Lookup], list[dict[int, exp.Expr]]]] = {}

    def build_condition(self, step: int, next_step: int) -> exp.Expr:
        """Return whether the split `step` routes a whole row to `next_step`.

        A `next_step` of 0 selects the rows that it routes fractionally.
        """
        split = self._plan.splits[step]
        if step not in self._predicates:
            lookups = [*map(self._convert_to_keys, split.lookups)]
            self._predicates[step] = lookups, [*map(self._build_predicates, lookups)]
        lookups, predicates_by_step = self._predicates[step]
        predicates = [by_step.get(next_step) for by_step in predicates_by_step]
        is_fallback = next_step == split.fallback_step
        if len(lookups) == 1 and predicates[0] and not is_fallback:
            return predicates[0]
        if len(lookups) == 1 and self._is_total(lookups[0]):
            is_null = exp.Is(this=self._inputs[lookups[0].column], expression=exp.Null())
            either = exp.Or(this=predicates[0], expression=is_null) if predicates[0] else is_null
            return self._writer.build_fragment(either)
        if len(lookups) == 1 and isinstance(lookup := lookups[0], CategoryLookup):
            others = [label for label, target in lookup.steps.items() if target != next_step]
            value, labels = self._inputs[lookup.column], map(self._writer.build_string, others)
            if others:
                template = "{0} NOT IN ({1}) OR {0} IS NULL"
                return self._writer.fill_template(
                    template, value, ", ".join(x.this for x in labels)
                )
        arguments = [*map(self._make_nullable, lookups, predicates, strict=True)]
        arguments += [exp.Boolean(this=True)] * is_fallback
        while len(arguments) > _MAX_ARGUMENTS:
            arguments[-_MAX_ARGUMENTS:] = [call_function("COALESCE", *arguments[-_MAX_ARGUMENTS:])]
        return self._writer.build_fragment(call_function("COALESCE", *arguments))

    def _convert_to_keys(self, lookup: Lookup) -> Lookup:
        if isinstance(lookup, RangeLookup) or not (keys := self._label_keys.get(lookup.column)):
            return lookup
        steps = {x: lookup.steps.get(x, lookup.default_step) for x in keys}
        by_key = {key: step for x, step in steps.items() if step for key in keys[x]}
        return CategoryLookup(lookup.column, by_key, None)

    def _is_total(self, lookup: Lookup) -> bool:
        """Return whether `lookup` routes every non-missing value."""
        if isinstance(lookup, RangeLookup) or lookup.default_step:
            return True
        categories = self._plan.inputs[lookup.column].categories
        has_all = len(lookup.steps) == len(categories) - categories.count(None)
        return has_all and not self._label_keys.get(lookup.column)

    def _make_nullable(self, lookup: Lookup, predicate: exp.Expr | None) -> exp.Expr:
        """Return `predicate`, or false for None, but NULL where `lookup` cannot route the row."""
        value = self._inputs[lookup.column]
        if isinstance(lookup, CategoryLookup) and not self._is_total(lookup):
            is_routed = self._writer.build_membership(value, lookup.steps)
            return build_case([(is_routed, predicate or exp.Boolean(this=False))])
        return predicate or exp.NEQ(this=value, expression=value)

    def _build_predicates(self, lookup: Lookup) -> dict[int, exp.Expr]:
        """Return the predicate for each step of `lookup`. It is NULL for a missing value."""
        predicates: dict[int, exp.Expr] = {}
        for step, predicate in (
            self._iter_category_predicates(lookup)
            if isinstance(lookup, CategoryLookup)
            else self._iter_range_predicates(lookup)
        ):
            if step in predicates:
                predicate = exp.Or(this=predicates[step], expression=predicate)
            predicates[step] = self._writer.build_fragment(predicate)
        return predicates

    def _iter_category_predicates(self, lookup: CategoryLookup) -> Iterator[tuple[int, exp.Expr]]:
        value = self._inputs[lookup.column]
        categories_by_step: dict[int, list[str]] = {}
        for category, step in lookup.steps.items():
            categories_by_step.setdefault(step, []).append(category)
        for step, categories in categories_by_step.items():
            yield step, self._writer.build_membership(value, categories)
        if lookup.default_step and lookup.steps:
            is_routed = self._writer.build_membership(value, lookup.steps)
            yield lookup.default_step, exp.Not(this=exp.Paren(this=is_routed))
        elif lookup.default_step:
            yield lookup.default_step, exp.EQ(this=value, expression=value)

    def _iter_range_predicates(self, lookup: RangeLookup) -> Iterator[tuple[int, exp.Expr]]:
        value, (below, above) = self._inputs[lookup.column], _OPERATORS[lookup.operator]
        is_date = self._plan.inputs[lookup.column].kind == "date"
        lower_bound: exp.Expr | None = None
        for edge, step in zip(lookup.edges, lookup.steps, strict=False):
            writer = self._writer
            literal = writer.build_timestamp(int(edge)) if is_date else writer.build_number(edge)
            upper_bound = below(this=value, expression=literal)
            next_bound = above(this=value, expression=literal)
            if literal is None:  # Every date is below the edge.
                upper_bound = exp.EQ(this=value, expression=value)
                next_bound = exp.NEQ(this=value, expression=value)
            both = lower_bound and exp.And(this=lower_bound, expression=upper_bound)
            yield step, both or upper_bound
            lower_bound = next_bound
        yield lookup.steps[-1], lower_bound or exp.EQ(this=value, expression=value)

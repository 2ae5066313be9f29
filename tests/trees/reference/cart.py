"""A reference implementation of CART: depth first, and pruning while it grows."""

from collections import Counter
from itertools import pairwise
from statistics import fmean


class ReferenceCART:
    """A split is a column and a router: `router(value)` is the branch 0 or 1, or None."""

    def __init__(self, table, cp, min_split, min_leaf):
        self.columns = {name: values for name, values in table.items() if name != "y"}
        self.cp, self.min_split, self.min_leaf = cp, min_split, min_leaf
        self.classes = sorted(set(table["y"])) if isinstance(table["y"][0], str) else []
        self.y = [self.classes.index(y) for y in table["y"]] if self.classes else table["y"]

    def fit_tree(self):
        rows = [
            r for r in range(len(self.y)) if any(v[r] is not None for v in self.columns.values())
        ]
        self.alpha = self.cp * self.compute_risk(rows)
        return self.grow_subtree(rows, self.compute_risk(rows))[0]

    def compute_mean(self, rows):
        return fmean(self.y[row] for row in rows)

    def compute_risk(self, rows):
        if self.classes:
            return len(rows) - max(Counter(self.y[row] for row in rows).values())
        mean = self.compute_mean(rows)
        return sum((self.y[row] - mean) ** 2 for row in rows)

    def compute_impurity(self, rows):
        if not self.classes:
            return self.compute_risk(rows)
        return len(rows) - sum(n * n for n in Counter(self.y[r] for r in rows).values()) / len(rows)

    def iter_routers(self, name, rows):
        """Yield each binary partition of a column's values, in search order."""
        values = self.columns[name]
        present = sorted({values[row] for row in rows} - {None})
        if present and not isinstance(present[0], str):
            for low, high in pairwise(present):
                yield (
                    lambda v, threshold=(low + high) / 2: None if v is None else int(v >= threshold)
                )
            return
        if len(self.classes) > 2:
            codes = (s ^ s >> 1 for s in range(1, 2 ** max(len(present) - 1, 0)))
            subsets = [[v for i, v in enumerate(present) if code >> i & 1] for code in codes]
        else:
            sign = -1 if self.classes else 1
            present.sort(
                key=lambda v: sign * self.compute_mean([r for r in rows if values[r] == v])
            )
            subsets = [present[:i] for i in range(1, len(present))]
        for subset in subsets:
            yield {category: int(category not in subset) for category in present}.get

    def partition_rows(self, name, router, rows):
        return [[row for row in rows if router(self.columns[name][row]) == side] for side in (0, 1)]

    def find_best_split(self, rows):
        best, best_gain = None, 1e-10 * self.compute_risk(rows)
        for name in self.columns:
            for router in self.iter_routers(name, rows):
                first, second = self.partition_rows(name, router, rows)
                if min(len(first), len(second)) < self.min_leaf:
                    continue
                gain = (
                    self.compute_impurity(first + second)
                    - self.compute_impurity(first)
                    - self.compute_impurity(second)
                )
                if gain > best_gain * (1 + 1e-9):
                    is_flipped = self.compute_mean(first) >= self.compute_mean(second)
                    best, best_gain = (
                        (name, flip_router(router) if is_flipped else router, gain),
                        gain,
                    )
        return best

    def find_surrogate(self, name, rows, left, right):
        """Return the best (agreement, router) of a column for the sides `left` and `right`."""
        values, routed_rows = self.columns[name], left + right

        def count_agreement(router):
            return sum(router(values[row]) == (row in right) for row in routed_rows)

        if any(isinstance(value, str) for value in values):
            votes = [Counter(values[r] for r in s if values[r] is not None) for s in (left, right)]
            tie_branch = int(votes[0].total() <= votes[1].total())
            router = {
                v: tie_branch if votes[0][v] == votes[1][v] else int(votes[1][v] > votes[0][v])
                for v in votes[0] + votes[1]
            }.get
            agreement = count_agreement(router)
            return (
                agreement if min(agreement, (votes[0] + votes[1]).total() - agreement) >= 2 else 0
            ), router
        candidates = [
            (count_agreement(candidate), candidate)
            for router in self.iter_routers(name, rows)
            if min(map(len, self.partition_rows(name, router, routed_rows))) >= 2
            for candidate in (router, flip_router(router))
        ]
        return max(candidates, key=lambda pair: pair[0], default=(0, None))

    def grow_subtree(self, rows, bound):
        """Return the node, and the risk and split count that its parent uses for it."""
        risk = self.compute_risk(rows)
        node = {"weight": len(rows), "complexity": self.alpha}
        if len(rows) < self.min_split or min(risk, bound) <= self.alpha:
            return node, risk, 0
        if not (split := self.find_best_split(rows)):
            return node, risk, 0
        name, router, gain = split
        left, right = self.partition_rows(name, router, rows)
        surrogates = [
            (c, *self.find_surrogate(c, rows, left, right)) for c in self.columns if c != name
        ]
        surrogates = sorted(
            (f for f in surrogates if f[1] > max(len(left), len(right))), key=lambda f: -f[1]
        )
        larger_branch = None if len(left) == len(right) else int(len(right) > len(left))
        branch_rows = {0: list(left), 1: list(right), None: []}
        for row in sorted(set(rows) - {*left, *right}):
            branches = (
                candidate(self.columns[column][row]) for column, _, candidate in surrogates[:5]
            )
            branch_rows[next((b for b in branches if b is not None), larger_branch)].append(row)

        first, *first_subtree = self.grow_subtree(branch_rows[0], min(risk, bound) - self.alpha)
        max_complexity = max(
            (risk - first_subtree[0]) / (first_subtree[1] + 1),
            risk - self.compute_risk(branch_rows[0]),
        )
        second, *second_subtree = self.grow_subtree(
            branch_rows[1], min(bound, max_complexity) - self.alpha
        )
        subtrees = [first_subtree, second_subtree]

        def compute_complexity():
            return (risk - subtrees[0][0] - subtrees[1][0]) / (subtrees[0][1] + subtrees[1][1] + 1)

        for side in (0, 1) if first["complexity"] < second["complexity"] else (1, 0):
            if compute_complexity() <= (first, second)[side]["complexity"]:
                break
            subtrees[side] = [self.compute_risk(branch_rows[side]), 0]
        node["complexity"] = compute_complexity()
        if compute_complexity() <= self.alpha:
            return node, risk, 0
        node |= {"column": name, "improvement": gain, "children": [first, second]}
        node["surrogates"] = [
            (c, agreement / len(left + right)) for c, agreement, _ in surrogates[:5]
        ]
        return node, subtrees[0][0] + subtrees[1][0], subtrees[0][1] + subtrees[1][1] + 1


def flip_router(router):
    return lambda value: None if router(value) is None else 1 - router(value)

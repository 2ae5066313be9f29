"""A reference implementation of C4.5: recursive, on lists of (row index, weight) pairs."""

from itertools import pairwise
from math import log2, sqrt

EPSILON = 1e-6
Z_SCORE = 0.6744897501960817


def compute_entropy(weights):
    total = sum(weights)
    return -sum(weight / total * log2(weight / total) for weight in weights if weight > 0)


def find_best_index(scores):
    """Return the index of the maximum, or None. A later score must be higher by `EPSILON`."""
    best_index, best_score = None, 0
    for index, score in enumerate(scores):
        if score - best_score > EPSILON:
            best_index, best_score = index, score
    return best_index


def estimate_added_errors(size, errors):
    """Return the upper confidence limit of a leaf's error count, minus `errors`."""
    if errors == 0:
        return size * (1 - 0.25 ** (1 / size))
    if errors < 1:
        at_zero, at_one = estimate_added_errors(size, 0), estimate_added_errors(size, 1)
        return at_zero + errors * (at_one - at_zero)
    if errors + 0.5 >= size:
        return max(size - errors, 0)
    rate, z_squared = (errors + 0.5) / size, Z_SCORE * Z_SCORE
    margin = Z_SCORE * sqrt(rate * (1 - rate) / size + z_squared / 4 / size**2)
    return size * (rate + z_squared / 2 / size + margin) / (1 + z_squared / size) - errors


def sum_weights(rows):
    return sum(weight for _, weight in rows)


class ReferenceC45:
    """A node is a dict of `counts` and, if internal, `split` (column, threshold) and `children`."""

    def __init__(self, table, min_leaf=2):
        self.y, self.min_leaf = table["y"], min_leaf
        self.columns = {name: values for name, values in table.items() if name != "y"}
        self.classes = sorted(set(self.y))
        self.domains = {name: sorted(set(table[name]) - {None}) for name in self.columns}

    def fit_tree(self, prune):
        rows = [(row, 1.0) for row in range(len(self.y))]
        tree = self.collapse_subtree(self.grow_subtree(rows))
        return self.prune_subtree(tree, rows) if prune else tree

    def count_classes(self, rows):
        return [sum(w for row, w in rows if self.y[row] == label) for label in self.classes]

    def partition_known_rows(self, rows, name, threshold):
        values = self.columns[name]
        known = [(values[row], row, weight) for row, weight in rows if values[row] is not None]
        if threshold is None:
            return [[(r, w) for v, r, w in known if v == each] for each in self.domains[name]]
        return [[(r, w) for v, r, w in known if (v > threshold) == side] for side in (False, True)]

    def route_rows(self, rows, split):
        branches = self.partition_known_rows(rows, *split)
        sizes = list(map(sum_weights, branches))
        missing = [(row, weight) for row, weight in rows if self.columns[split[0]][row] is None]
        fractions = [size / sum(sizes) if sum(sizes) else 0 for size in sizes]
        return [
            branch + [(row, weight * fraction) for row, weight in missing if fraction > EPSILON]
            for branch, fraction in zip(branches, fractions, strict=True)
        ]

    def score_split(self, rows, name, threshold):
        """Return the gain, the split information and the branch sizes."""
        branches = list(map(self.count_classes, self.partition_known_rows(rows, name, threshold)))
        sizes, total = list(map(sum, branches)), sum_weights(rows)
        before = sum(sizes) * compute_entropy(list(map(sum, zip(*branches, strict=True))))
        gain = (before - sum(sum(counts) * compute_entropy(counts) for counts in branches)) / total
        gain *= abs(gain * sum(sizes)) >= EPSILON
        return gain, compute_entropy([*sizes, total - sum(sizes)]), sizes

    def find_best_split(self, rows, name):
        """Return (gain, split information, threshold), or None if the column is ineligible."""
        if isinstance(self.domains[name][0], str):
            gain, split_info, sizes = self.score_split(rows, name, None)
            is_valid = sum(size > self.min_leaf - EPSILON for size in sizes) > 1
            return (gain, split_info, None) if is_valid else None
        candidates = []
        for low, high in pairwise(sorted({self.columns[name][row] for row, _ in rows} - {None})):
            gain, split_info, sizes = self.score_split(rows, name, low)
            min_size = max(self.min_leaf, min(0.1 * sum(sizes) / len(self.classes), 25))
            if min(sizes) > min_size - EPSILON:
                threshold = max(value for value in self.domains[name] if value <= (low + high) / 2)
                candidates.append((gain, split_info, threshold))
        if (best := find_best_index(candidate[0] for candidate in candidates)) is None:
            return None
        gain, split_info, threshold = candidates[best]
        gain -= log2(len(candidates)) / sum_weights(rows)
        return (gain, split_info, threshold) if gain >= EPSILON else None

    def grow_subtree(self, rows):
        counts = self.count_classes(rows)
        leaf = {"counts": counts}
        if sum(counts) < 2 * self.min_leaf - EPSILON or sum(counts) - max(counts) < EPSILON:
            return leaf
        splits = {name: best for name in self.columns if (best := self.find_best_split(rows, name))}
        many_valued = {
            name
            for name, values in self.domains.items()
            if isinstance(values[0], str) and len(values) >= 0.3 * len(self.y) - EPSILON
        }
        excluded = set() if many_valued == set(self.columns) else many_valued
        gains = [split[0] for name, split in splits.items() if name not in excluded]
        if not gains:
            return leaf
        min_gain = sum(gains) / len(gains) - 0.001
        ratios = (gain / info if gain >= min_gain else 0 for gain, info, _ in splits.values())
        if (best := find_best_index(ratios)) is None:
            return leaf
        name = list(splits)[best]
        split = name, splits[name][2]
        children = list(map(self.grow_subtree, self.route_rows(rows, split)))
        return leaf | {"split": split, "children": children}

    def count_errors(self, node):
        if "split" in node:
            return sum(map(self.count_errors, node["children"]))
        return sum(node["counts"]) - max(node["counts"])

    def collapse_subtree(self, node):
        leaf = {"counts": node["counts"]}
        if "split" not in node or self.count_errors(node) >= self.count_errors(leaf) - 0.001:
            return leaf
        return node | {"children": list(map(self.collapse_subtree, node["children"]))}

    def estimate_errors(self, node, rows):
        if "split" in node:
            branches = self.route_rows(rows, node["split"])
            return sum(map(self.estimate_errors, node["children"], branches, strict=True))
        counts = self.count_classes(rows)
        size, errors = sum(counts), sum(counts) - max(counts)
        return errors + estimate_added_errors(size, errors) if size > EPSILON else 0

    def prune_subtree(self, node, rows):
        leaf = {"counts": self.count_classes(rows)}
        if "split" not in node:
            return leaf
        branches = self.route_rows(rows, node["split"])
        children = list(map(self.prune_subtree, node["children"], branches, strict=True))
        node = node | leaf | {"children": children}
        max_size = max(sum(child["counts"]) for child in children)
        largest = [child for child in children if sum(child["counts"]) > max_size - EPSILON][-1]
        as_leaf, as_tree, raised = (self.estimate_errors(n, rows) for n in (leaf, node, largest))
        if as_leaf < min(as_tree, raised) + 0.1 + EPSILON:
            return leaf
        return self.prune_subtree(largest, rows) if raised < as_tree + 0.1 + EPSILON else node

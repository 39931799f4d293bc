"""C4.5 as Weka's J48 does it: plain, recursive and slow. It shares no code with the trees that it checks.

A row is a list of cells with the class last, and None for a missing cell. A schema maps each column to "numeric" or
its declared values. `data` is a list of (row, weight).
"""

import math
from statistics import NormalDist

EPS = 1e-6


class Node:
    def __init__(self, data):
        self.data, self.column, self.threshold, self.children = data, None, None, []


def total(data):
    return sum(weight for _, weight in data)


def x_log_x(x):
    return x * math.log2(x) if x >= EPS else 0.0


def disorder(weights):
    return x_log_x(sum(weights)) - sum(map(x_log_x, weights))


def extra_errors(n, e, confidence):
    if e < 1:
        none = n * (1 - confidence ** (1 / n))
        return none + e * (extra_errors(n, 1, confidence) - none)
    if e + 0.5 >= n:
        return max(n - e, 0)
    z, f = NormalDist().inv_cdf(1 - confidence), (e + 0.5) / n
    return n * (f + z * z / (2 * n) + z * math.sqrt(f / n - f * f / n + z * z / (4 * n * n))) / (1 + z * z / n) - e


def first_best(weights):
    best = 0
    for index, weight in enumerate(weights):
        if weight - weights[best] > EPS:
            best = index
    return best


class C45:
    def __init__(self, schema, rows, unpruned=False, confidence=0.25, min_rows=2, max_depth=None):
        self.names, (*self.types, self.classes) = list(schema), schema.values()
        self.rows = [row for row in rows if row[-1] is not None]
        self.confidence, self.min_rows, self.max_depth = confidence, min_rows, max_depth
        self.raised = 0
        self.root = self.grow([(row, 1.0) for row in self.rows], 0)
        self.collapse(self.root)
        if not unpruned:
            self.prune(self.root)

    def by_class(self, data):
        weights = [0.0] * len(self.classes)
        for row, weight in data:
            weights[self.classes.index(row[-1])] += weight
        return weights

    def errors(self, data):
        return total(data) - max(self.by_class(data))

    def grow(self, data, depth):
        node = Node(data)
        if 2 * self.min_rows - total(data) > EPS or self.errors(data) < EPS or depth == self.max_depth:
            return node
        tests = {}
        for column, kind in enumerate(self.types):
            known = [(row, weight) for row, weight in data if row[column] is not None]
            if test := (self.numeric_test if kind == "numeric" else self.nominal_test)(known, column, total(data)):
                tests[column] = test
        many = [kind != "numeric" and 0.3 * len(self.rows) - len(kind) <= EPS for kind in self.types]
        averaged = [gain for column, (gain, _, _) in tests.items() if all(many) or not many[column]]
        best = 0
        for column, (gain, weights, middle) in tests.items() if averaged else ():
            information = disorder([*weights, total(data) - sum(weights)])
            ratio = gain / (information / total(data)) if information >= EPS else 0
            if gain >= sum(averaged) / len(averaged) - 1e-3 and ratio - best > EPS:
                best, node.column, node.threshold = ratio, column, middle
        if node.column is not None:
            if node.threshold is not None:
                middle, node.threshold = node.threshold, -math.inf
                for value in (row[node.column] for row in self.rows):
                    if value is not None and value - node.threshold > EPS and value - middle < EPS:
                        node.threshold = value
            node.children = [self.grow(part, depth + 1) for part in self.divide(node, data)]
        return node

    def nominal_test(self, known, column, weight):
        parts = {}
        for pair in known:
            parts.setdefault(pair[0][column], []).append(pair)
        weights = [total(part) for part in parts.values()]
        if sum(self.min_rows - each < EPS for each in weights) < 2:
            return None
        after = sum(disorder(self.by_class(part)) for part in parts.values())
        return (disorder(self.by_class(known)) - after) / weight, weights, None

    def numeric_test(self, known, column, weight):
        least = 0.1 * total(known) / len(self.classes)
        least = self.min_rows if least - self.min_rows < EPS else min(least, 25)
        if 2 * least - len(known) > EPS:
            return None
        known = sorted(known, key=lambda pair: pair[0][column])
        left, right = [0.0] * len(self.classes), self.by_class(known)
        before, candidates, best = disorder(right), 0, (0, None, None)
        for (row, moved), (following, _) in zip(known, known[1:]):  # noqa: B905, RUF007
            left[self.classes.index(row[-1])] += moved
            right[self.classes.index(row[-1])] -= moved
            if row[column] + 1e-5 < following[column] and least - min(sum(left), sum(right)) < EPS:
                candidates += 1
                gain = (before - disorder(left) - disorder(right)) / weight
                if gain - best[0] > EPS:
                    best = gain, [sum(left), sum(right)], (row[column] + following[column]) / 2
        gain = best[0] - math.log2(candidates or 1) / weight
        return (gain, *best[1:]) if gain > EPS else None

    def branch(self, node, cell):
        if node.threshold is not None:
            return 0 if cell - node.threshold < EPS else 1
        return self.types[node.column].index(cell)

    def divide(self, node, data):
        parts = [[] for _ in range(2 if node.threshold is not None else len(self.types[node.column]))]
        for row, weight in data:
            if row[node.column] is not None:
                parts[self.branch(node, row[node.column])].append((row, weight))
        known = sum(map(total, parts))
        lacking = [(row, weight) for row, weight in data if row[node.column] is None]
        for part in parts:
            if part and (share := total(part) / known) > EPS:
                part.extend((row, weight * share) for row, weight in lacking)
        return parts

    def sum_of_leaves(self, node, measure):
        return sum(self.sum_of_leaves(c, measure) for c in node.children) if node.children else measure(node.data)

    def collapse(self, node):
        if self.sum_of_leaves(node, self.errors) >= self.errors(node.data) - 1e-3:
            node.children = []
        for child in node.children:
            self.collapse(child)

    def estimate(self, data):
        errors = self.errors(data)
        return errors + extra_errors(total(data), errors, self.confidence) if total(data) >= EPS else 0

    def estimate_through(self, node, data):
        if not node.children:
            return self.estimate(data)
        return sum(map(self.estimate_through, node.children, self.divide(node, data)))

    def prune(self, node):
        if not node.children:
            return
        heaviest = node.children[0]
        for child in node.children:
            self.prune(child)
            if total(heaviest.data) - total(child.data) < EPS:
                heaviest = child
        as_tree, as_leaf = self.sum_of_leaves(node, self.estimate), self.estimate(node.data)
        as_branch = self.estimate_through(heaviest, node.data)
        if as_leaf - (as_tree + 0.1) < EPS and as_leaf - (as_branch + 0.1) < EPS:
            node.children = []
        elif as_branch - (as_tree + 0.1) < EPS:
            self.raised += 1
            node.column, node.threshold, node.children = heaviest.column, heaviest.threshold, heaviest.children
            self.redistribute(node, node.data)
            self.prune(node)

    def redistribute(self, node, data):
        node.data = data
        if node.children:
            for child, part in zip(node.children, self.divide(node, data), strict=True):
                self.redistribute(child, part)

    def probabilities(self, row, node=None, parent=None):
        node = node or self.root
        if not node.children:
            data = node.data or parent.data
            return [weight / total(data) for weight in self.by_class(data)]
        if row[node.column] is not None:
            return self.probabilities(row, node.children[self.branch(node, row[node.column])], node)
        votes = [
            [p * total(child.data) / total(node.data) for p in self.probabilities(row, child, node)]
            for child in node.children
        ]
        return [sum(column) for column in zip(*votes, strict=True)]

    def predict(self, row):
        probabilities = self.probabilities(row)
        return self.classes[first_best(probabilities)], max(probabilities)

    def lines(self, node=None, depth=0):
        node = node or self.root
        if not self.root.children:
            yield self.leaf_text(node, node)
        for index, child in enumerate(node.children):
            if node.threshold is None:
                answer = f"= {self.types[node.column][index]}"
            else:
                answer = f"{['<=', '>'][index]} {node.threshold + 0.0:.6f}".rstrip("0").rstrip(".")
            test = f"{'|   ' * depth}{self.names[node.column]} {answer}"
            yield test if child.children else test + self.leaf_text(child, node)
            yield from self.lines(child, depth + 1)

    def leaf_text(self, node, parent):
        def rounded(weight):
            return math.floor(weight * 100 + 0.5 + 1e-8) / 100

        label = self.classes[first_best(self.by_class(node.data or parent.data))]
        errors = self.errors(node.data)
        return f": {label} ({rounded(total(node.data))}{f'/{rounded(errors)}' if errors > EPS else ''})"

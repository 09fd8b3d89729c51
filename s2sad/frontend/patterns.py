"""Rewrite a `match` statement as the `if` chain that it means.

    match step:                         subject = step
        case ("scale", factor): ...     if rules.is_sequence(subject, 2) and subject[0] == "scale"
                                            and [(factor := subject[1])]: ...

A capture is a one-item list, which is always true.
"""

from __future__ import annotations

import copy

import gast

from s2sad.frontend.syntax import Node, assign, call, constant, load, store


def as_if_chain(match: Node, subject: str, rules: str) -> list[Node]:
    """`subject` is a free name for the subject, and `rules` the name of the rules module."""
    chain: list[Node] = []
    for case in reversed(match.cases):
        tests = _Tests(rules).of(case.pattern, load(subject)) + ([case.guard] if case.guard else [])
        if tests:
            branch = gast.If(_all(tests), case.body, chain)
            chain = [gast.copy_location(branch, case.pattern)]
        else:
            chain = case.body
    statements = [assign(subject, match.subject, match), *chain]
    return [gast.fix_missing_locations(statement) for statement in statements]


def is_capture(node: Node) -> bool:
    return hasattr(node, "is_capture")


def _all(tests: list[Node]) -> Node:
    return gast.BoolOp(gast.And(), tests) if len(tests) > 1 else [*tests, constant(True)][0]


def _item(subject: Node, index: Node) -> Node:
    return gast.Subscript(subject, index, gast.Load())


def _capture(name: str | None, value: Node) -> list[Node]:
    if name is None:
        return []
    return [gast.List([gast.NamedExpr(store(name), value)], gast.Load(), is_capture=True)]


class _Tests:
    def __init__(self, rules: str) -> None:
        self.rules = rules

    def of(self, pattern: Node, subject: Node) -> list[Node]:
        tests = getattr(self, type(pattern).__name__.removeprefix("Match").lower() + "_tests")
        return [copy.deepcopy(test) for test in tests(pattern, subject)]

    def value_tests(self, pattern: Node, subject: Node) -> list[Node]:
        return [gast.Compare(subject, [gast.Eq()], [pattern.value])]

    def singleton_tests(self, pattern: Node, subject: Node) -> list[Node]:
        return [gast.Compare(subject, [gast.Is()], [constant(pattern.value)])]

    def as_tests(self, pattern: Node, subject: Node) -> list[Node]:
        inner = self.of(pattern.pattern, subject) if pattern.pattern else []
        return inner + _capture(pattern.name, subject)

    def or_tests(self, pattern: Node, subject: Node) -> list[Node]:
        return [gast.BoolOp(gast.Or(), [_all(self.of(one, subject)) for one in pattern.patterns])]

    def sequence_tests(self, pattern: Node, subject: Node) -> list[Node]:
        count = len(pattern.patterns)
        stars = [i for i, part in enumerate(pattern.patterns) if isinstance(part, gast.MatchStar)]
        sizes = [constant(count - len(stars)), *([constant(True)] if stars else [])]
        tests = [call(f"{self.rules}.is_sequence", subject, *sizes)]
        for position, part in enumerate(pattern.patterns):
            if position in stars:
                rest = gast.Slice(constant(position), constant(position + 1 - count or None), None)
                items = call(f"{self.rules}.builtins.list", subject)
                tests += _capture(part.name, _item(items, rest))
            else:
                index = position - count if stars and position > stars[0] else position
                tests += self.of(part, _item(subject, constant(index)))
        return tests

    def mapping_tests(self, pattern: Node, subject: Node) -> list[Node]:
        tests = [call(f"{self.rules}.has_keys", subject, *pattern.keys)]
        for key, part in zip(pattern.keys, pattern.patterns, strict=True):
            tests += self.of(part, _item(subject, key))
        entries = call(f"{self.rules}.builtins.dict", subject)
        return tests + _capture(pattern.rest, call(f"{self.rules}.without", entries, *pattern.keys))

    def class_tests(self, pattern: Node, subject: Node) -> list[Node]:
        tests = [call(f"{self.rules}.builtins.isinstance", subject, pattern.cls)]
        for position, part in enumerate(pattern.patterns):
            found = call(f"{self.rules}.matched_argument", subject, pattern.cls, constant(position))
            tests += self.of(part, found)
        for name, part in zip(pattern.kwd_attrs, pattern.kwd_patterns, strict=True):
            tests.append(call(f"{self.rules}.builtins.hasattr", subject, constant(name)))
            tests += self.of(part, gast.Attribute(subject, name, gast.Load()))
        return tests

"""Random loop nests in which arrays are sliced, aliased, overwritten, swapped and listed."""

import random

ARRAYS, NUMBERS = ["a", "b", "c"], ["s", "t"]
# Each group of slices has one length, whatever that of the array.
SLICES = [[":", "::-1"], ["1:", ":-1", "-2::-1"], ["2:", "1:-1", ":-2"], [":3", "-3:", "4:1:-1"]]


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.counters = []

    def pick(self, *choices):
        choice = self.random.choice(choices)
        return choice() if callable(choice) else choice

    def array(self):
        return self.pick(*ARRAYS, *ARRAYS, "x", "w", lambda: f"m[{self.index()} % 3]")

    def index(self):
        return self.pick("0", "-1", *self.counters, *(f"-1 - {i}" for i in self.counters))

    def number(self, depth=2):
        simple = [*NUMBERS, "0.7", lambda: f"{self.array()}[{self.index()}]"]
        if not depth:
            return self.pick(*simple, lambda: f"log[{self.pick(0, -1)}]")
        first, second = self.number(depth - 1), self.number(depth - 1)
        return self.pick(
            *simple,
            f"({first} + {second})",
            f"math.sin({first} * {second})",
            f"max({first}, {second})",
            f"({first} if {second} > 0.1 else 0.3)",
            lambda: f"np.mean({self.vector(self.pick(*SLICES), depth - 1)})",
            lambda: f"np.tanh({self.array()} @ {self.array()})",
        )

    def vector(self, group, depth=2):
        def part():
            return f"{self.array()}[{self.pick(*group)}]"

        if not depth:
            return part()
        first, second = self.vector(group, depth - 1), self.vector(group, depth - 1)
        return self.pick(
            part,
            f"({first} - 0.5 * {second})",
            f"np.sin({first} * {second})",
            f"np.where({first} > 0, {second}, 0.2)",
            f"np.roll({first}, {self.index()})",
            f"{first}.copy()",
            lambda: f"np.cos({first} * {self.number(depth - 1)})",
        )

    def statement(self):
        name, group = self.pick(*ARRAYS), self.pick(*SLICES)
        sign = self.pick("=", "=", "+=", "-=", "*=")
        return self.pick(
            lambda: f"{self.pick(*NUMBERS)} {sign} {self.number()}",
            lambda: f"{self.pick(*NUMBERS)} += {self.number()}",
            lambda: f"{self.array()}[{self.index()}] {sign} {self.number()}",
            lambda: f"{self.array()}[{self.pick(*group)}] {sign} {self.vector(group)}",
            lambda: f"{self.array()}[{self.pick(*group)}] {sign} {self.vector(group)}",
            lambda: f"{name} {sign} {self.vector(SLICES[0])}",
            lambda: f"{name} = {self.vector(SLICES[0])}",
            lambda: f"{name} = {self.array()}",
            lambda: "{0}, {1} = {1}, {0}".format(*self.random.sample(ARRAYS, 2)),
            lambda: f"{name} = np.tanh((m @ m.T) @ m)[{self.index()} % 3]",
            lambda: f"{name} = nudge({self.array()}, {self.number(1)})",
            lambda: f"log.append({self.number()})",
        )

    def block(self, depth):
        lines = []
        for _ in range(self.random.randint(1, 3)):
            form = self.pick("line", "line", "loop", "if") if depth < 3 else "line"
            if form == "loop":
                lines += self.loop(depth)
            elif form == "if":
                exits = [f"    {self.pick('break', 'continue')}"] * bool(self.counters)
                lines += [f"if {self.number(1)} > 0.21:", *indented(self.block(depth + 1))]
                lines += self.pick([], exits, lambda: ["else:", *indented(self.block(depth + 1))])
            else:
                lines.append(self.statement())
        return lines

    def loop(self, depth):
        self.counters.append(f"i{depth}")
        body = indented([self.statement(), *self.block(depth + 1)])
        return [f"for {self.counters.pop()} in range({self.pick(2, 3, 'len(x) // 5')}):", *body]

    def barrier(self):
        """Sometimes a statement that only Python can run."""
        return self.pick([], [], [f"s += np.partition({self.pick(*ARRAYS)}, 1)[1]"])

    def module(self):
        body = [
            "a, b, c, s, t, log = x * 1.0, w.copy(), np.zeros(len(x)), 0.0, x[1], [0.5]",
            "m = np.array([x, w, x * w])",
            *self.barrier(),
            *self.loop(1),
            *self.barrier(),
            *self.block(1),
            *self.barrier(),
            "return np.sum(np.sin(a) + b * w + np.cos(c) + m) + s + np.sin(t) + sum(log)",
        ]
        return "\n".join([_HEAD, "def nest(x, w):", *indented(body), ""])


class ItemGenerator(Generator):
    """A loop over the rows of a matrix, whose passes take their own ways through such a nest."""

    def number(self, depth=2):
        return super().number(depth).replace("log[", "p[")

    def index(self):
        return self.pick(super().index, super().index, "k")

    def statement(self):
        line = super().statement()
        return f"sums[{self.index()} % 3] -= {line[10:]}" if line.startswith("log.") else line

    def loop(self, depth):
        head, *body = super().loop(depth)
        counter = head.split()[1]
        counted = [f"{counter} = 0", f"while {counter} < 3 and {self.number(1)} < 0.8:"]
        return self.pick(
            [head, *body],
            [f"for {counter} in range(k):", *body],
            [*counted, f"    {counter} += 1", *body],
        )

    def module(self):
        body = [
            self.pick("x = x.copy()", "x = x * 1.0", "pass"),
            "w, k = p.copy(), int(abs(x[0]) * 40) % 4",
            "a, b, c, s, t = x * 1.0, w.copy(), np.zeros(len(x)), 0.0, x[1]",
            "m = np.array([x, w, x * w])",
            *self.loop(1),
            *self.block(1),
            "total += np.sum(np.sin(a) + b * w + np.cos(c) + m) + s + np.sin(t)",
        ]
        nest = ["total, sums = 0, np.zeros(3)", "for x in rows:", *indented(body)]
        nest.append("return total + np.sum(np.sin(sums))")
        return "\n".join([_HEAD, "def nest(rows, p):", *indented(nest), ""])


def indented(lines):
    return [f"    {line}" for line in lines]


_HEAD = """import math
import numpy as np

def nudge(v, amount):
    if amount < 0:
        return v[::-1]
    v[0] += math.sin(amount)
    return v
"""

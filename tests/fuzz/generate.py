"""Write a random program: a module with a function `f`, and its varying parameters in `CHOSEN`."""

import collections
import re
import textwrap

from tests.fuzz.grammar import (
    ABSTRACTIONS,
    LEAVES,
    LOOP_NESTS,
    LOSSES,
    PRELUDE,
    STARTS,
    TOPICS,
    VARIABLES,
)

TYPES = {name: symbol for symbol, names in VARIABLES.items() for name in names}
_HOLE = re.compile(r"\{(@?\w)\}")
_NAME = re.compile(r"(?<![\w.'])[a-z]+(?![\w'=])")


def program(random):
    """The text of a module. Every choice is drawn from `random`, and the least is the simplest."""
    writer = _Writer(random)
    makers = [writer.helper, writer.helper, writer.generator, writer.subclass, writer.factory]
    helpers = [writer.pick(makers)(f"helper{n}") for n in range(writer.pick([0, 0, 0, 0, 1, 1, 2]))]
    main, parameters = writer.function("f", writer.pick([1, 2, 3, 3, 4, 5]))
    share = writer.pick([1.0, 0.7, 0.3])
    varying = [name for name in parameters if TYPES[name] in LOSSES and writer.chance(share)]
    return "\n\n".join([PRELUDE, *helpers, main, f"CHOSEN = {tuple(varying or ['u'])}\n"])


def _indented(lines):
    return textwrap.indent("\n".join(lines), "    ").splitlines()


def _call(name, parameters):
    return f"{name}({', '.join('{' + TYPES[p] + '}' for p in parameters)})"


def _variables_in(lines):
    found = set(_NAME.findall("\n".join(lines)))
    return [name for name in TYPES if name in found]


class _Writer:
    def __init__(self, random):
        self.random = random
        self.counters = 0
        self.is_loop_nest = self.chance(0.2)
        if self.is_loop_nest:
            topics = [
                *LOOP_NESTS,
                *(t for t in ("writes", "arrays", "stencils") if self.chance(0.3)),
            ]
        else:
            topics = ["scalars", *(self.pick(list(TOPICS)) for _ in range(self.pick([2, 3, 4, 6])))]
            topics += [
                t for t in ("loops", "branches", "views", "writes", "arrays") if self.chance(0.3)
            ]
        topics += [self.pick(ABSTRACTIONS) for _ in range(self.pick([0, 1, 1, 2]))]
        self.templates = collections.defaultdict(list)
        for topic in dict.fromkeys(topics):
            for symbol, choices in TOPICS[topic].items():
                count = min(len(choices), 4 if symbol == "do" else 3)
                self.templates[symbol] += [self.pick(choices) for _ in range(count)]

    def pick(self, choices):
        return choices[self.random.randrange(len(choices))]

    def chance(self, probability):
        return self.random.randrange(20) >= 20 * (1 - probability)

    def fill(self, template, depth):
        if "{=}" in template:
            hole = _HOLE.search(template)
            chosen = self.expression(hole[1], depth)
            template = template.replace(hole[0], chosen, 1).replace("{=}", chosen)
        return _HOLE.sub(lambda hole: self.expression(hole[1], depth), template)

    def expression(self, symbol, depth):
        if symbol.isupper():
            return self.pick(VARIABLES[symbol.lower()])
        if depth > 0 and self.templates[symbol] and self.chance(0.3 if symbol == "i" else 0.55):
            return self.fill(self.pick(self.templates[symbol]), depth - 1)
        return self.fill(self.pick(LEAVES[symbol]), 0)

    def block(self, length, depth, is_in_loop=False):
        return [line for _ in range(length) for line in self.statement(depth, is_in_loop)]

    def statement(self, depth, is_in_loop):
        choices = [t for t in self.templates["do"] if depth > 0 or "\n" not in t]
        if is_in_loop and self.templates["exit"] and self.chance(0.15):
            choices = self.templates["exit"]
        return self.expand(self.pick(choices or ["{S} = {s}"]), depth, is_in_loop)

    def expand(self, template, depth, is_in_loop):
        self.counters += "#" in template
        lines = []
        for line in self.fill(template.replace("#", f"t{self.counters}"), 2).splitlines():
            is_in_loop |= line.startswith(("for ", "while "))
            if line.strip() == "...":
                inner = self.block(self.pick([1, 1, 2]), depth - 1, is_in_loop)
                inner = _indented(inner) if lines[-1].endswith(":") else inner
                lines += [line.removesuffix("...") + text for text in inner]
            else:
                lines.append(line)
        return lines

    def closure(self):
        """A nested function, which later statements of the same function may call."""
        body = [*self.block(self.pick([0, 1, 2]), 1), self.fill("return {s} * b", 2)]
        assigned = [name for name in _variables_in(body) if name != "b"]
        self.templates["s"] += ["inner({s})"] * 2
        self.templates["do"].append("{S} = inner({s})")
        if len(body) > 1 or ":=" in body[0]:
            body = [f"nonlocal {name}" for name in assigned] + body
        return ["def inner(b):", *_indented(body)]

    def function(self, name, length, results=None, given=None, statements=()):
        """With `given`, those are its only parameters. `statements` are templates for it alone."""
        outer = {symbol: list(choices) for symbol, choices in self.templates.items()}
        self.templates["do"] += statements
        body = self.closure() if not self.is_loop_nest and self.chance(0.15) else []
        if self.is_loop_nest:
            body += self.expand("for i in range(3):\n...\n    ...", 2, False)
            length //= 3
        body += self.block(length, 1 if results else 2)
        body.append("return " + (self.fill(results, 1) if results else self.loss(body)))
        self.templates = collections.defaultdict(list, outer)
        return self.with_variables(name, body, given)

    def with_variables(self, name, body, given=None):
        """A function with this body, each of whose variables is a parameter or gets a start."""
        parameters, starts, share = given or ["a", "u"], [], self.pick([0.0, 0.3, 0.7])
        for variable in _variables_in(body):
            if variable in parameters:
                continue
            if not given and TYPES[variable] != "p" and self.chance(share):
                parameters.append(variable)
            else:
                starts.append(f"{variable} = {self.pick(STARTS[TYPES[variable]])}")
        lines = [f"def {name}({', '.join(parameters)}):", *_indented(starts + body)]
        return "\n".join(lines) + "\n", parameters

    def loss(self, body):
        counted = [n for n in _variables_in(body) if TYPES[n] in LOSSES and not self.chance(0.2)]
        return " + ".join(self.pick(LOSSES[TYPES[n]]).replace("$", n) for n in counted or ["u"])

    def helper(self, name):
        """A function of the module, which later functions may call. It may write to arguments."""
        results, *uses = self.pick(
            [
                ("{s}", "s", "{S} += $"),
                ("{v}", "v", "{V} = $"),
                ("{@v}", "@v", "{V} = $"),
                ("{s}, {v}", None, "{S}, {V} = $"),
                ("None", None, "$"),
            ]
        )
        text, parameters = self.function(name, self.pick([1, 1, 2]), results)
        if results != "{s}":  # early returns give scalars
            text = re.sub(r"(?m)^( {8,})return (?!.* \* b$).*$", r"\1pass", text)
        call = _call(name, parameters)
        self.templates[uses[0]] += [call] * 2
        self.templates["do"] += [uses[1].replace("$", call)] * 3
        return text

    def generator(self, name):
        """A generator function, whose statements take turns with those of its consumer."""
        yields = ["yield {s}", "yield {s}", "yield from {g}", "for _ in range(2):\n    yield {s}"]
        ending = self.pick(["(yield {s})", "None\nyield"])  # the first cannot be inlined
        text, parameters = self.function(name, self.pick([2, 3]), ending, None, yields)
        call = _call(name, parameters)
        self.templates["g"] += [call] * 2
        self.templates["do"] += [f"for {{S}} in {call}:\n...", f"{{S}} += sum({call})"] * 2
        self.templates["do"] += [f"# = {call}\n{{S}} = next(#, 0.2)\n...\n{{S}} *= sum(#)"] * 2
        return text

    def subclass(self, name):
        """A class with an `advance` of its own. That calls its instance `state`."""
        uses = ["state.s = {s}", "state.v = {v}", "a = super().advance({s})", "a *= state.s"]
        text, _ = self.function("advance", self.pick([1, 2]), "{s}", ["state", "a", "u"], uses)
        text = text.replace("a, u):", "a):\n    u = state.v", 1)
        self.templates["o"] += [f"{name}({{s}}, {{v}})"] * 2
        self.templates["do"] += [
            f"{{O}} = {name}({{s}}, {{@v}})\n...\n{{S}} = {{=}}.advance({{s}})"
        ] * 3
        base = self.pick(["State", "Damped", "Tank"])
        return "\n".join([f"class {name}({base}):", *_indented([text])]) + "\n"

    def factory(self, name):
        """A function that returns a closure, which keeps the function's variables alive."""
        outer = {symbol: list(choices) for symbol, choices in self.templates.items()}
        text, parameters = self.with_variables(name, [*self.closure(), "return inner"])
        self.templates = collections.defaultdict(list, outer)
        call = _call(name, parameters)
        self.templates["p"] += [call] * 2
        self.templates["s"].append("{P}({s})")
        self.templates["do"] += [f"{{P}} = {call}\n...\n{{S}} = {{=}}({{s}}) * {{=}}({{s}})"] * 3
        return text

"""Print the bodies of passes as C. A body turns dense tiles of its loads into tiles of results."""

from __future__ import annotations

import functools
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from s2sad.native.host.spelling import braced
from s2sad.native.host.stages import in_stages
from s2sad.native.host.toolchain import Toolchain
from s2sad.native.host.vector_text import VectorSpelling
from s2sad.native.scalar.terms import BOOL, Term, in_order, is_library_call


class Body(NamedTuple):
    """Its tiles are those of the `loads`, then one for each result."""

    loads: tuple[Term, ...]
    results: tuple[tuple[Term, str], ...]  # with "store", "sum", "max" or "min"
    widest: int  # the size of the elements that fill a register


@functools.cache
def shipped_text(name: str) -> str:
    return Path(__file__).with_name(name).read_text()


@functools.lru_cache(maxsize=128)
def c_source(bodies: tuple[Body, ...], toolchain: Toolchain) -> tuple[str, list[str]]:
    """The text, and the name of each body's function in it."""
    printers = [_VectorPrinter(body, toolchain) for body in bodies]
    texts = [tuple(printer.lines()) for printer in printers]
    names = {text: f"body{number}" for number, text in enumerate(dict.fromkeys(texts))}
    lines = [shipped_text("vectors.h")]
    lines += dict.fromkeys(line for printer in printers for line in printer.definitions)
    for text, name in names.items():
        lines += ["", *braced(f"int {name}(char *const *tiles, long long vectors)", list(text))]
    return "\n".join(lines) + "\n", [names[text] for text in texts]


class _VectorPrinter(VectorSpelling):
    def __init__(self, body: Body, toolchain: Toolchain) -> None:
        self._ordered = in_order(term for term, _ in body.results)
        super().__init__(self._ordered, body.widest, toolchain)
        self._body = body

    def lines(self) -> list[str]:
        count = len(self._body.loads) + len(self._body.results)
        lines = [f"char *const p{j} = tiles[{j}];" for j in range(count)]
        lines.append(f"{self.type_name(BOOL)} sound = ~({self.type_name(BOOL)}){{0}};")
        is_checked = any(term.op == "checked" for term in self._ordered)
        ending = "return ALL(sound);" if is_checked else "return 1;"
        return [*lines, *braced("EACH_STRETCH", self._stage_loops()), ending]

    def _stage_loops(self) -> list[str]:
        """A loop for each stage. What a later stage reads is kept in an array."""
        stages = in_stages([term for term in self._ordered if term.op != "constant"])
        if not stages or any(map(is_library_call, stages[-1])):
            stages = [*stages, []]
        home = {term: index for index, stage in enumerate(stages) for term in stage}
        borrowed = []
        for index, stage in enumerate(stages):
            read = [arg for term in stage for arg in term.args]
            read += [term for term, _ in self._body.results] if stage is stages[-1] else []
            sources = dict.fromkeys(term.unchecked for term in read)
            borrowed.append([term for term in sources if home.get(term, index) < index])
        kept = {t: f"{self.name(t)}_kept" for t in chain(*borrowed) if t.op != "load"}
        lines = [f"{self.type_name(term.dtype)} {array}[STRETCH];" for term, array in kept.items()]
        for stage, terms in zip(stages, borrowed, strict=True):
            body = self.statements([term for term in terms if term not in kept])
            body += [
                f"const {self.type_name(term.dtype)} {self.name(term)} = {kept[term]}[v];"
                for term in terms
                if term in kept
            ]
            body += self.statements(stage)
            conditions = dict.fromkeys(term.args[1] for term in stage if term.op == "checked")
            body += [f"sound &= {self.name(term)};" for term in conditions]
            body += [f"{kept[term]}[v] = {self.name(term)};" for term in stage if term in kept]
            body += self._results() if stage is stages[-1] else []
            lines += braced("EACH_VECTOR", body)
        return lines

    def _results(self) -> list[str]:
        lines = []
        for j, (term, combine) in enumerate(self._body.results, len(self._body.loads)):
            value, dtype = self.name(term), term.dtype
            if dtype == BOOL:
                dtype = np.dtype(np.uint8)
                value = self.cast(f"-{value}", dtype)
            place = f"CURRENT({self.type_name(dtype)}, p{j})"
            if combine in ("max", "min"):
                value = f"{self.function(combine, dtype)}({place}, {value})"
            lines.append(f"{place} {'+=' if combine == 'sum' else '='} {value};")
        return lines

    def load(self, term: Term) -> str:
        dtype = np.dtype(np.uint8) if term.dtype == BOOL else term.dtype
        text = f"CURRENT({self.type_name(dtype)}, p{self._body.loads.index(term)})"
        return self.comparison(f"{text} != 0") if term.dtype == BOOL else text

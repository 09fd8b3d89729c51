"""Print terms as statements, one each. The host and the device differ only in spelling."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

from s2sad.native.scalar.terms import BOOL, COMPARISONS, OPERATORS, DType, Term


class Printer(ABC):
    """What it spells itself is scalar C."""

    def __init__(self, ordered: Sequence[Term]) -> None:
        computed = (term for term in ordered if term.op not in ("constant", "checked"))
        self._names = {term: f"t{number}" for number, term in enumerate(computed)}

    def name(self, term: Term) -> str:
        term = term.unchecked
        return self.constant(term) if term.op == "constant" else self._names[term]

    def statements(self, terms: Sequence[Term]) -> list[str]:
        return [
            f"const {self.type_name(term.dtype)} {self._names[term]} = {self._expression(term)};"
            for term in terms
            if term in self._names
        ]

    def _expression(self, term: Term) -> str:
        args = [self.name(arg) for arg in term.args]
        if term.op in OPERATORS:
            return f" {term.op} ".join(args)
        if term.op in COMPARISONS:
            return self.comparison(f" {term.op} ".join(args))
        match term.op:
            case "load":
                return self.load(term)
            case "negate":
                return f"-{args[0]}"
            case "invert":
                return self.invert(args[0], term.dtype)
            case "cast":
                return self.cast(args[0], term.dtype)
            case "select":
                return self.select(args, term.dtype)
        return f"{self.function(term.op, term.dtype)}({', '.join(args)})"

    @abstractmethod
    def type_name(self, dtype: DType) -> str: ...

    @abstractmethod
    def constant(self, term: Term) -> str: ...

    @abstractmethod
    def load(self, term: Term) -> str: ...

    def comparison(self, text: str) -> str:
        return text

    def invert(self, text: str, dtype: DType) -> str:
        return f"!{text}" if dtype == BOOL else f"~{text}"

    def cast(self, text: str, dtype: DType) -> str:
        return f"({self.type_name(dtype)}){text}"

    def select(self, args: list[str], dtype: DType) -> str:
        return "{} ? {} : {}".format(*args)

    @abstractmethod
    def function(self, name: str, dtype: DType) -> str: ...

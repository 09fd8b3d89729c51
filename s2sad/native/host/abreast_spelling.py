"""Name terms as numbers or, where they differ between passes that run abreast, as vectors."""

from __future__ import annotations

from s2sad.native.host.spelling import Scalars, Scope
from s2sad.native.host.toolchain import Toolchain
from s2sad.native.host.vector_text import VectorSpelling
from s2sad.native.scalar.abreast import Abreast
from s2sad.native.scalar.integers import INT
from s2sad.native.scalar.terms import BOOL, FLOAT64, DType, Term, is_library_call


class AbreastSpelling(Scalars):
    def __init__(self, toolchain: Toolchain) -> None:
        super().__init__()
        self.plan: Abreast | None = None  # of the loop that is being printed
        self.vectors = _Vectors(self, toolchain)

    @property
    def mask(self) -> str:
        return self.scopes[-1].mask

    def varies(self, term: Term) -> bool:
        return self.plan is not None and self.plan.varies(term)

    def type_of(self, term: Term) -> str:
        return self.vectors.type_name(term.dtype) if self.varies(term) else super().type_of(term)

    def name_for(self, target: Term, source: Term) -> str:
        return self.vector(source) if self.varies(target) else self.name(source)

    def vector(self, term: Term) -> str:
        if self.varies(term):
            return self.name(term)
        if term.dtype == BOOL:
            return self.vectors.splat(f"-{self.name(term)}", INT)
        return self.vectors.splat(self.name(term), term.dtype)

    def where(self, mask: str, chosen: str, otherwise: str, dtype: DType) -> str:
        return self.vectors.select([mask, chosen, otherwise], INT if dtype == BOOL else dtype)

    def spelled(self, term: Term, scope: Scope) -> str:
        if not self.varies(term):
            return super().spelled(term, scope)
        if not (is_library_call(term) and term.dtype.kind == "f"):
            return self.vectors.spelled(term)
        # What an idle lane holds could send the function down its slow path.
        usual = self.vectors.splat("1.0" if term.op == "acosh" else "0.5", term.dtype)
        args = [self.where(scope.mask, self.vector(x), usual, term.dtype) for x in term.args]
        return f"{self.vectors.function(term.op, term.dtype)}({', '.join(args)})"


class _Vectors(VectorSpelling):
    def __init__(self, c: AbreastSpelling, toolchain: Toolchain) -> None:
        super().__init__((), FLOAT64.itemsize, toolchain)
        self._c = c

    def name(self, term: Term) -> str:
        return self._c.vector(term)

    def spelled(self, term: Term) -> str:
        return self._expression(term)

    def load(self, term: Term) -> str:
        return self._c.load(term)

    def function(self, name: str, dtype: DType) -> str:
        if name in ("quotient", "power"):
            self.definitions[f"LANEWISE_2(lanes, {name}_lanes, {name})"] = None
        is_own = dtype.kind != "f" and name not in ("max", "min")
        return f"{name}_lanes" if is_own else super().function(name, dtype)

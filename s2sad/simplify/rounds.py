"""Analyse and simplify a function in turns, until neither finds anything new."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from s2sad.analysis import kinds
from s2sad.analysis.actions import Facts
from s2sad.analysis.heap import Changes
from s2sad.analysis.interpreter import Interpreter
from s2sad.analysis.session import Session
from s2sad.frontend.builder import NeedsRecording
from s2sad.frontend.expressions import Setting
from s2sad.frontend.lower import lower
from s2sad.simplify import leftovers
from s2sad.simplify.expanding import Expander
from s2sad.simplify.forwarding import forward_stores
from s2sad.simplify.pulling import is_lazy
from s2sad.simplify.rewrite import Lessons, MustPull, StartAgain
from s2sad.simplify.specialize import specialize
from s2sad.simplify.unused_objects import tidy

Pass = Callable[[Facts], bool]  # it says whether it changed the function

_MOST_ATTEMPTS = 24


@dataclass(frozen=True)
class Rounds:
    """`passes` run once objects and closures are gone, each only when those before it are done."""

    passes: Sequence[Pass]
    for_regions: Pass

    def prepare(self, session: Session, facts: Facts, earlier: Changes) -> None:
        lessons = Lessons()
        for _ in range(_MOST_ATTEMPTS):
            expander = Expander(lessons)
            if _attempt(session, facts, earlier, expander):
                break
        else:
            raise NeedsRecording("its objects are used in too many ways to follow them ahead")
        is_pending = any(isinstance(a.result, kinds.Made) for a in facts.actions.values())
        if is_pending or expander.has_uncut_loop or self._improve(facts):
            self.settle(session, facts, earlier)

    def settle(self, session: Session, facts: Facts, earlier: Changes) -> None:
        while True:
            facts.forget()
            Interpreter(session, facts, earlier).run()
            if not (forward_stores(facts) | specialize(facts) or self._improve(facts)):
                return

    def settle_region(self, session: Session, facts: Facts, earlier: Changes) -> None:
        Interpreter(session, facts, earlier).run()
        while self.for_regions(facts):
            facts.forget()
            Interpreter(session, facts, earlier).run()

    def _improve(self, facts: Facts) -> bool:
        return any(improve(facts) for improve in self.passes)


def _attempt(session: Session, facts: Facts, earlier: Changes, expander: Expander) -> bool:
    """Expand all that the lessons allow. Returns False if there was a new one to learn."""
    lessons = expander.lessons
    setting = Setting(None, {}, lessons.refused, lessons.may_pull, not session.links_everything)
    facts.function, assumed = lower(facts.definition, facts.scope, setting)
    facts.inlined.clear()
    for name in assumed:
        session.global_kind(facts.scope, name.path)
    facts.forget()
    tidy(facts)
    try:
        while _round(session, facts, earlier, expander) or _pull_the_rest(facts, expander):
            pass
    except StartAgain:
        return False
    return leftovers.learn(facts, expander.lessons, session.links_everything)


def _round(session: Session, facts: Facts, earlier: Changes, expander: Expander) -> bool:
    count = expander.count
    facts.forget()
    try:
        Interpreter(session, facts, earlier).run(expander)
    except MustPull as found:
        expander.pulled.add(found.args[0].maker)
        return True
    changes = [expander.count > count, leftovers.discharge(facts), forward_stores(facts)]
    return specialize(facts) or any(changes)


def _pull_the_rest(facts: Facts, expander: Expander) -> bool:
    """Iterators that several loops share, or that one takes up again and again."""
    taken = (facts.kinds.get(one.iterable) for loop in facts.sources.values() for one in loop)
    makers = {kind.maker for kind in taken if isinstance(kind, kinds.Made) and is_lazy(kind)}
    is_new = expander.lessons.may_pull and not makers <= expander.pulled
    expander.pulled |= makers if is_new else set()
    return is_new

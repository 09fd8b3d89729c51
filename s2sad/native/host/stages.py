"""Cut a long body into stages, each of which runs over a tile of elements before the next starts.

One element's work is mostly a single chain of dependent operations, far longer than a processor
looks ahead. In a short loop it overlaps the elements instead, and no register lives across a call.
"""

from __future__ import annotations

from collections.abc import Sequence

from s2sad.native.scalar.terms import Term, is_library_call

_LONGEST_STAGE = 40


def in_stages(ordered: Sequence[Term]) -> list[list[Term]]:
    """Calls get stages of their own, and other terms wait for the first stage that needs them."""
    calls_ahead = dict.fromkeys(ordered, 0)
    for term in reversed(ordered):
        for arg in term.args:
            if arg in calls_ahead:
                ahead = calls_ahead[term] + is_library_call(term)
                calls_ahead[arg] = max(calls_ahead[arg], ahead)
    stages: list[list[Term]] = []
    for ahead in range(max(calls_ahead.values(), default=0), -1, -1):
        level = [term for term in ordered if calls_ahead[term] == ahead]
        stages += [[term] for term in level if is_library_call(term)]
        rest = [term for term in level if not is_library_call(term)]
        count = -(-len(rest) // _LONGEST_STAGE)
        stages += [
            rest[len(rest) * i // count : len(rest) * (i + 1) // count] for i in range(count)
        ]
    return stages

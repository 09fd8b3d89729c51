"""The bytes of a differentiated array, which may be hashed and compared but never read.

A cache that is keyed by them works as usual within one call. An entry from before the call holds a
constant, so there it misses: the hash has a part that is new in each call.
"""

from __future__ import annotations

import os
from typing import Any, NoReturn

from s2sad_rules.runtime.memory.layout import owner_of
from s2sad_rules.runtime.memory.memory import Args, Memory
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping

_DIGESTS = ("_hashlib", "hashlib", "_md5", "_sha", "_blake2", "xxhash")


@bookkeeping
def _unreadable() -> Refusal:
    cause = "the bytes of a differentiated array are read, and bytes carry no derivative"
    return Refusal(cause, "Pass the array itself, or `s2sad.stop_gradient(array)`.")


class Fingerprint:
    @bookkeeping
    def __init__(self, content: bytes, salt: bytes) -> None:
        self._content, self._salt = content, salt

    @bookkeeping
    def __hash__(self) -> int:
        return hash((self._content, self._salt))

    @bookkeeping
    def __eq__(self, other: object) -> bool:
        if isinstance(other, Fingerprint):
            return (self._content, self._salt) == (other._content, other._salt)
        if other == self._content:
            cause = "a differentiated array is recognised by bytes from before the call"
            raise Refusal(cause, "Empty that cache first, since what it holds is constant.")
        return False

    @bookkeeping
    def __add__(self, other: Any) -> Fingerprint:
        return Fingerprint(self._content + getattr(other, "_content", other), self._salt)

    @bookkeeping
    def __radd__(self, other: bytes) -> Fingerprint:
        return Fingerprint(other + self._content, self._salt)

    @bookkeeping
    def __len__(self) -> int:
        return len(self._content)

    @bookkeeping
    def __getitem__(self, index: Any) -> NoReturn:
        raise _unreadable()

    @bookkeeping
    def hex(self) -> str:
        raise _unreadable()


@bookkeeping
def fingerprint(memory: Memory, array: Any, content: bytes) -> Fingerprint:
    return fingerprint_of(memory, content, _source(memory, array))


@bookkeeping
def fingerprint_of(memory: Memory, content: bytes, source: Any) -> Fingerprint:
    known = memory.leaks.fingerprints
    salt = next(iter(known.values()))[1] if known else os.urandom(16)
    if known.setdefault(content, (source, salt))[0] != source:
        cause = "two differentiated values have the same bytes, but may differ in their derivatives"
        raise Refusal(cause, "Turn off the cache that is keyed by them.")
    return Fingerprint(content, salt)


def _source(memory: Memory, array: Any) -> Any:
    """What two arrays with the same bytes share, if their derivatives are sure to be the same."""
    if memory.is_forward:
        return memory[array].tobytes()
    owner = owner_of(array)
    writes = sum(owner_of(write[0]) is owner for write in memory.writes)
    return id(owner), array.ndim and array.__array_interface__["data"], array.strides, writes


@bookkeeping
def for_unseen_call(callee: Any, args: Args) -> Args:
    """The arguments, with bytes for a digest to read. Any other code is refused them."""
    if not any(type(arg) is Fingerprint for arg in args):
        return args
    home = getattr(callee, "__objclass__", callee)
    if not str(getattr(home, "__module__", "")).startswith(_DIGESTS):
        raise _unreadable()
    return [arg._salt + arg._content if type(arg) is Fingerprint else arg for arg in args]

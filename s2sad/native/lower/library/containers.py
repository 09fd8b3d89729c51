"""Making lists, tuples, deques and dicts from others, and the methods that they have."""

from __future__ import annotations

import functools
from typing import Any

from s2sad.native.lower import arithmetic, dicts, indexing, joins, lists, sequences
from s2sad.native.lower.library.table import IMPLEMENTATIONS, implements
from s2sad.native.lower.lists import GrowingList, LongTuple, Queue
from s2sad.native.lower.sequences import Items, Lazy
from s2sad.native.lower.values import Display, from_python
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.integers import ONE, ZERO, larger, plus, same, smaller
from s2sad.native.scalar.terms import Term, select


@implements("builtins.tuple")
def to_tuple(b: Builder, iterable: Any = (), /) -> Any:
    items = sequences.items_of(b, iterable)
    is_long = b.inputs.is_whole and not sequences.try_to_have_few(b, items)
    if not (is_long or isinstance(iterable, GrowingList)):  # between regions, its length is known
        return sequences.each_item(items)
    found = LongTuple.new(b, b.site())
    b.repeat(items.length, lambda position: found.append(items.at(position)))
    return found


@implements("builtins.list", "list.copy")
def to_list(b: Builder, iterable: Any = (), /) -> Display | GrowingList:
    return sequences.listed(b, sequences.items_of(b, iterable))


implements("list.append", "deque.append")(lists.append)


@implements("list.extend", "deque.extend")
def extend(b: Builder, items: Any, iterable: Any, /) -> None:
    if isinstance(items, Queue) and isinstance(iterable, Queue):  # it may be the same, and full
        iterable = to_list(b, iterable)
    sequences.extend(b, items, sequences.items_of(b, iterable))


@implements("list.pop", "deque.pop")
def pop(b: Builder, items: Any, index: Any = -1, /) -> Any:
    grown, position = lists.growing(b, items), arithmetic.as_index(from_python(b, index))
    return grown.pop(indexing.in_bounds(b, position, grown.length()))


@implements("_operator.delitem")
def delete(b: Builder, items: Any, index: Any, /) -> None:
    if not isinstance(items, Display) and type(items) is not GrowingList:
        raise Declined("`del` has a loop kernel only for a list")
    if not isinstance(index, slice):
        pop(b, items, index)
        return
    grown = lists.growing(b, items)
    start, step, count = indexing.slice_range(b, index, grown.length())
    b.check(same(step, ONE), "a slice that is deleted has a step")
    b.repeat(count, lambda _: grown.pop(start))


@implements("list.insert")
def insert(b: Builder, items: Any, index: Any, item: Any, /) -> None:
    grown, position = lists.growing(b, items, item), arithmetic.as_index(index)
    length = grown.length()
    position = select(position < 0, larger(plus(position, length), ZERO), smaller(position, length))
    grown.insert(position, item)


@implements("list.clear", "deque.clear")
def clear(b: Builder, items: Any, /) -> None:
    lists.growing(b, items).shorten(ZERO)


@implements("collections.deque")
def to_deque(b: Builder, iterable: Any = (), maxlen: Any = None) -> Queue:
    queue = Queue.new(b, b.site())
    if maxlen is not None:
        queue.limit(arithmetic.as_index(maxlen))
    extend(b, queue, iterable)
    return queue


@implements("deque.popleft")
def pop_first(b: Builder, queue: Queue, /) -> Any:
    first = queue.at(indexing.in_bounds(b, ZERO, queue.length()))
    queue.drop_first(ONE)
    return first


@implements("collections.defaultdict")
def to_defaultdict(b: Builder, factory: Any, /) -> dicts.Dict:
    if not any(factory is usual for usual in (list, float, int)):
        raise Declined("a `defaultdict` has a loop kernel only for lists and numbers")
    return dicts.new(b, dicts.with_default(factory), [])


@implements("builtins.dict", "dict.copy")
def to_dict(b: Builder, table: Any, /) -> dicts.Dict:
    if not dicts.is_dict(table) or hasattr(getattr(table, "cls", None), "factory"):
        raise Declined("`dict` has a loop kernel only as a copy")
    names = dicts.keys(table)
    if isinstance(names, tuple):
        return dicts.new(b, dict, [(name, dicts.get(b, table, name)) for name in names])
    copy = dicts.new(b, dict, [])
    update(b, copy, table)
    return copy


@implements("dict.update")
def update(b: Builder, table: Any, other: Any, /) -> None:
    if not dicts.is_dict(other):
        raise Declined("`update` has a loop kernel only for another dict")
    sequences.for_each(b, _view("items", b, other).items, lambda pair: dicts.put(b, table, *pair))


@implements("dict.get")
def get(b: Builder, table: Any, key: Any, default: Any = None, /) -> Any:
    is_there = dicts.contains(b, table, key)
    return joins.when(b, is_there, lambda: dicts.get(b, table, key), lambda: default)


def _view(name: str, b: Builder, table: Any, /) -> Lazy:
    keys = sequences.items_of(b, table)

    def at(position: Term) -> Any:
        if name == "keys":
            return keys.at(position)
        value = dicts.value_at(b, table, position)
        return value if name == "values" else (keys.at(position), value)

    items = Items(keys.length, at, keys.is_written_out, keys.check_length)
    return Lazy(items, b.site(), b.open[-1].block)


for _name in ("keys", "values", "items"):
    IMPLEMENTATIONS[f"dict.{_name}"] = functools.partial(_view, _name)

"""Builtins and `itertools`, as the plain loops that they are. These are inlined, and never run."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from s2sad.frontend.resuming import resumable, resume, unvarying
from s2sad_rules import stop_gradient

Items = Iterator[Any]


def listed(source: Any) -> list[Any]:
    return [item for item in source]  # noqa: C416 - `list` is what this restates


def tabled(pairs: Any) -> dict[Any, Any]:
    return {key: value for key, value in pairs}  # noqa: C416


def keyed_alike(keys: Any, value: Any) -> dict[Any, Any]:
    return {key: value for key in keys}  # noqa: C420


def merged(table: Any, other: Any) -> Any:
    table = table.copy()
    table.update(other)
    return table


def with_default(table: Any, key: Any, default: Any) -> Any:
    if key not in table:
        table[key] = default
    return table[key]


def extreme_by(key: Any, source: Any, is_largest: bool, error: Any, message: str) -> Any:
    is_empty = True
    for item in source:
        rank = key(item)
        if is_empty or (rank > best_rank if is_largest else rank < best_rank):  # type: ignore[has-type]  # noqa: F821
            best, best_rank = item, rank  # noqa: F841
        is_empty = False
    if is_empty:
        raise error(message)
    return best


def sorted_by(key: Any, source: Any, is_reversed: bool) -> list[Any]:
    """The position breaks ties, as the order is stable."""
    items, ranks = [item for item in source], []  # noqa: C416
    for position, item in enumerate(items):
        rank = key(item)
        rank = stop_gradient(rank) if isinstance(rank, float) else rank
        ranks.append((rank, -position if is_reversed else position))
    if is_reversed:  # before and after, as Python does
        ranks.reverse()
    ranks.sort()
    if is_reversed:
        ranks.reverse()
    return [items[abs(position)] for _, position in ranks]


def sort_by(key: Any, items: Any, is_reversed: bool) -> None:
    in_order = sorted(items, key=key, reverse=is_reversed)
    items.clear()
    items.extend(in_order)


def item_getter(key: Any) -> Any:
    return lambda owner: owner[key]


def attribute_getter(name: str) -> Any:
    return lambda owner: getattr(owner, name)


def memoized(function: Any) -> Any:
    """`functools.cache`, which keeps an integer apart from the float that equals it."""
    known = {}

    def look_up(*args: Any) -> Any:
        is_whole = len(args) == 1 and isinstance(args[0], int) and not isinstance(args[0], bool)
        key = args[0] if is_whole else args
        if unvarying(key) not in known:
            known[key] = function(*args)
        return known[key]

    return look_up


def column(rows: Any, position: int) -> tuple[Any, ...]:
    return tuple([row[position] for row in rows])


def check_any(rows: Any, count: int) -> None:
    if len(rows) == 0:
        raise ValueError(f"not enough values to unpack (expected {count}, got 0)")


def check_count(items: Any, least: int, most: int, error: Any) -> None:
    if not least <= len(items) <= most:
        raise error(f"the call takes from {least} to {most} more arguments, not {len(items)}")


def check_size(size: int, error: Any) -> None:
    if size < 0:
        raise error("negative dimensions are not allowed")


def item_or(items: Any, position: int, default: Any) -> Any:
    return items[position] if len(items) > position else default


def summed(source: Any, total: Any) -> Any:
    for item in source:
        total = total + item
    return total


def multiplied(source: Any, product: Any) -> Any:
    for item in source:
        product = product * item
    return product


def any_true(source: Any) -> bool:
    return any(item for item in source)


def all_true(source: Any) -> bool:
    return all(item for item in source)


def folded(function: Any, source: Any, total: Any) -> Any:
    for item in source:
        total = function(total, item)
    return total


def folded_from_first(function: Any, source: Any, error: Any, message: str) -> Any:
    is_empty = True
    for item in source:
        total: Any = item if is_empty else function(total, item)  # noqa: F821
        is_empty = False
    if is_empty:
        raise error(message)
    return total


def each(source: Any) -> Items:
    yield from source


def backwards(source: Any) -> Items:
    for item in reversed(source):  # noqa: UP028 - so that `reversed` is in a loop's header
        yield item


def last_to_first(sequence: Any) -> Items:
    position = len(sequence)
    while 0 < position <= len(sequence):
        position = position - 1
        yield sequence[position]


def mapped(function: Any, source: Any) -> Items:
    for item in source:
        yield function(item)


def star_mapped(function: Any, source: Any) -> Items:
    for items in source:
        yield function(*items)


def filtered(function: Any, source: Any) -> Items:
    for item in source:
        if function(item):
            yield item


def taken_while(function: Any, source: Any) -> Items:
    for item in source:
        if not function(item):
            return
        yield item


def enumerated(source: Any, count: int) -> Items:
    for item in source:
        yield count, item
        count = count + 1


def zipped_2(first: Any, second: Any, strict: bool) -> Items:
    for a, b in zip(first, second, strict=strict):  # noqa: UP028
        yield a, b


def zipped_3(first: Any, second: Any, third: Any, strict: bool) -> Items:
    for a, b, c in zip(first, second, third, strict=strict):  # noqa: UP028
        yield a, b, c


def zipped_4(first: Any, second: Any, third: Any, fourth: Any, strict: bool) -> Items:
    for a, b, c, d in zip(first, second, third, fourth, strict=strict):  # noqa: UP028
        yield a, b, c, d


def zipped_lazy_first(source: Any, sequence: Any) -> Items:
    for position, item in enumerate(source):
        if position >= len(sequence):
            return
        yield item, sequence[position]


def zipped_lazy_second(sequence: Any, source: Any) -> Items:
    """As `zip` does, it asks the source for no item once the sequence has run out."""
    if len(sequence):
        for position, item in enumerate(source):
            yield sequence[position], item
            if position + 1 >= len(sequence):
                return


def by_turns_2(first: Any, second: Any) -> Items:
    for a in first:
        has_item, b = resume(second, None)
        if not has_item:
            return
        yield a, b


def by_turns_3(first: Any, second: Any, third: Any) -> Items:
    for a in first:
        has_item, b = resume(second, None)
        if not has_item:
            return
        has_item, c = resume(third, None)
        if not has_item:
            return
        yield a, b, c


def by_position(sequence: Any) -> Items:
    position = 0
    while position < len(sequence):
        position = position + 1
        yield sequence[position - 1]


def drained(iterator: Any) -> Items:
    while True:
        has_item, item = resume(iterator, None)
        if not has_item:
            return
        yield item


def sent_to(generator: Any, value: Any) -> Any:
    has_item, item = resume(generator, value)
    if not has_item:
        raise StopIteration
    return item


def next_or(iterator: Any, default: Any) -> Any:
    has_item, item = resume(iterator, None)
    return item if has_item else default


def teed(source: Any) -> tuple[Items, Items]:
    iterator = resumable(source)
    saved: list[Any] = []

    def branch() -> Items:
        position = 0
        while True:
            if position == len(saved):
                has_item, item = resume(iterator, None)
                if not has_item:
                    return
                saved.append(item)
            position = position + 1
            yield saved[position - 1]

    return branch(), branch()


def chained(sources: Any) -> Items:
    for source in sources:
        yield from source


def accumulated(source: Any, function: Any) -> Items:
    is_first = True
    for item in source:
        total: Any = item if is_first else function(total, item)  # noqa: F821
        is_first = False
        yield total


def accumulated_from(source: Any, function: Any, total: Any) -> Items:
    yield total
    for item in source:
        total = function(total, item)
        yield total


def paired(source: Any) -> Items:
    is_first = True
    for item in source:
        if not is_first:
            yield previous, item  # type: ignore[has-type]  # noqa: F821
        previous, is_first = item, False  # noqa: F841


def sliced(source: Any, start: int, stop: int) -> Items:
    if start < 0 or stop < 0:
        raise ValueError("indices for islice() must not be negative")
    if start or stop:
        for position, item in enumerate(source):
            if start <= position < stop:
                yield item
            if position + 1 >= max(start, stop):
                return


def counted(count: Any, step: Any) -> Items:
    while True:
        yield count
        count = count + step


def cycled(source: Any) -> Items:
    saved = []
    for item in source:
        saved.append(item)
        yield item
    while len(saved):
        yield from saved


def repeated(item: Any, times: int) -> Items:
    for _ in range(times):
        yield item


def product_2(first: Any, second: Any) -> Items:
    for a in first:
        for b in second:
            yield a, b


def product_3(first: Any, second: Any, third: Any) -> Items:
    for a in first:
        for b in second:
            for c in third:
                yield a, b, c


def product_4(first: Any, second: Any, third: Any, fourth: Any) -> Items:
    for a in first:
        for b in second:
            for c in third:
                for d in fourth:
                    yield a, b, c, d


def later_pairs(pool: Any, gap: int) -> Items:
    for i in range(len(pool)):
        for j in range(i + gap, len(pool)):
            yield pool[i], pool[j]


def distinct_pairs(pool: Any) -> Items:
    for i in range(len(pool)):
        for j in range(len(pool)):
            if i != j:
                yield pool[i], pool[j]

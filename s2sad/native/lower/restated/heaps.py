"""`heapq`. Items move as they do there, since a heap is a list."""

from __future__ import annotations

from typing import Any

from s2sad.native.lower.restated.table import restates


def _rise(heap: list[Any], item: Any, hole: int, top: int) -> None:
    while hole > top and item < heap[(hole - 1) // 2]:
        heap[hole] = heap[(hole - 1) // 2]
        hole = (hole - 1) // 2
    heap[hole] = item


def _sink(heap: list[Any], item: Any, top: int) -> None:
    """The hole goes all the way down, and the item rises from there."""
    hole = top
    while 2 * hole + 1 < len(heap):
        child = 2 * hole + 1
        if child + 1 < len(heap) and not heap[child] < heap[child + 1]:
            child = child + 1
        heap[hole] = heap[child]
        hole = child
    _rise(heap, item, hole, top)


@restates("_heapq.heappush")
def heappush(heap: list[Any], item: Any) -> None:
    heap.append(item)
    _rise(heap, item, len(heap) - 1, 0)


@restates("_heapq.heapreplace")
def heapreplace(heap: list[Any], item: Any) -> Any:
    least = heap[0]
    _sink(heap, item, 0)
    return least


@restates("_heapq.heappop")
def heappop(heap: list[Any]) -> Any:
    least, last = heap[0], heap.pop()
    if len(heap) > 0:
        _sink(heap, last, 0)
    return least


@restates("_heapq.heapify")
def heapify(heap: list[Any]) -> None:
    for top in range(len(heap) // 2 - 1, -1, -1):
        _sink(heap, heap[top], top)

"""Asking several machines at once."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def side_by_side(items: Iterable[T], ask: Callable[[T], R]) -> list[R]:
    items = list(items)
    with ThreadPoolExecutor(len(items) or 1) as pool:
        return list(pool.map(ask, items))


def in_background(ask: Callable[[], R]) -> Future[R]:
    """Unlike a pool's thread, this one doesn't keep the process from ending."""
    answer: Future[R] = Future()

    def work() -> None:
        try:
            answer.set_result(ask())
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return answer

"""Letting calls that arrive together share one round trip."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Generic, TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")


class Batcher(Generic[Item, Answer]):
    """While one batch is on its way, the next one gathers. A lone call waits for nothing."""

    def __init__(self, send: Callable[[Sequence[Item]], Sequence[Answer]]) -> None:
        self._send = send
        self._waiting: list[tuple[Item, Future[Answer]]] = []
        self._list_lock = threading.Lock()
        self._sending = threading.Lock()

    def call(self, item: Item) -> Answer:
        answer: Future[Answer] = Future()
        with self._list_lock:
            self._waiting.append((item, answer))
        with self._sending:
            if not answer.done():
                self._send_waiting()
        return answer.result()

    def _send_waiting(self) -> None:
        with self._list_lock:
            batch, self._waiting = self._waiting, []
        try:
            answers = list(zip(batch, self._send([item for item, _ in batch]), strict=True))
        except Exception as error:
            for _, future in batch:
                future.set_exception(error)
        else:
            for (_, future), answer in answers:
                future.set_result(answer)

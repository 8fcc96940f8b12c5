"""What a worker keeps only for as long as it goes on being used."""

import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

ValueT = TypeVar("ValueT")


class Recent(Generic[ValueT]):
    """A worker is never told that a job has ended, and must not hold its rows for ever."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._entries: dict[Hashable, tuple[ValueT, threading.Timer]] = {}

    @contextmanager
    def using(self, key: Hashable, make: Callable[[], ValueT]) -> Iterator[ValueT]:
        if entry := self._entries.pop(key, None):
            entry[1].cancel()
        value = entry[0] if entry else make()
        try:
            yield value
        finally:
            timer = threading.Timer(self._seconds, self._entries.pop, (key, None))
            timer.daemon = True
            self._entries[key] = value, timer
            timer.start()

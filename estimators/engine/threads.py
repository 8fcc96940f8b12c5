"""Share compiled work, which releases the interpreter's lock, between threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor


def for_each(count: int, work: Callable[[int], object], threads: int) -> None:
    """Call `work` with each number below `count`. No thread outlives the call, so the process stays safe to fork."""
    remaining = iter(range(count))

    def drain() -> None:
        for number in remaining:
            work(number)

    helpers = min(threads, count) - 1
    if helpers < 1:
        drain()
        return
    with ThreadPoolExecutor(helpers) as pool:
        running = [pool.submit(drain) for _ in range(helpers)]
        drain()
        for helper in running:
            helper.result()

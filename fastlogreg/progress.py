"""The progress bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .extras import require


@contextmanager
def progress_bar(
    show: bool, unit: str, total: int | None = None
) -> Iterator[Callable[[int, float | None], None]]:
    """Yield `advance(count, cost)`, which draws on stderr if `show` and else does nothing."""
    if not show:
        yield lambda count, cost: None
        return
    with require("tqdm.auto", "progress").tqdm(total=total, unit=f" {unit}") as bar:

        def advance(count: int, cost: float | None) -> None:
            if cost is not None:
                bar.set_postfix_str(f"cost {cost:.9g}", refresh=False)
            bar.update(count)

        yield advance

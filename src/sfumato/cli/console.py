"""Progress and messages. Results go to standard output, and all else to standard error."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any


def printable(text: object) -> str:
    """File names may hold control characters, which a terminal would act on."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def say(text: object = "") -> None:
    print(printable(text), flush=True)


def tell(text: object) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def say_files(paths: Iterable[object]) -> None:
    say("Files:")
    for path in paths:
        say(f"  {path}")


def say_table(header: Sequence[str], rows: Sequence[Sequence[Any]], indent: str = "") -> None:
    def text(value: Any) -> str:
        if isinstance(value, float):
            return "n/a" if value != value else f"{value:.3f}"
        return "" if value is None else str(value)

    lines = [list(header), *([text(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for first, *rest in lines:
        cells = (cell.rjust(width) for cell, width in zip(rest, widths[1:], strict=True))
        say(indent + "  ".join([first.ljust(widths[0]), *cells]).rstrip())


@contextmanager
def progress(description: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """On a terminal, a live line that also says when kernels compile.

    Yields a function that takes the keywords of Rich's ``Progress.update``.
    """
    if not sys.stderr.isatty():
        yield lambda **_: None
        return
    from rich import progress as bars
    from rich.console import Console

    text = bars.TextColumn("{task.description}{task.fields[note]}", markup=False)
    counter = (bars.BarColumn(), bars.MofNCompleteColumn()) if total else ()
    columns = (bars.SpinnerColumn(), text, *counter, bars.TimeElapsedColumn())
    console = Console(stderr=True, soft_wrap=True)
    with bars.Progress(
        *columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()
    ) as bar:
        task = bar.add_task(printable(description), total=total, note="")
        from numba.core import event

        class Compiling(event.Listener):
            depth = 0

            def on_start(self, _: object) -> None:
                self.depth += 1
                bar.update(task, note=" (compiling kernels, on the first run only)")

            def on_end(self, _: object) -> None:
                self.depth -= 1
                if not self.depth:
                    bar.update(task, note="")

        with event.install_listener("numba:compile", Compiling()):
            yield lambda **changes: bar.update(task, **changes)

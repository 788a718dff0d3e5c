"""The one writer: a set of files appears whole, or the folder stays as it was."""

import csv
import io
import json
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import nibabel as nib
from isal import igzip

from sfumato.errors import OutputError

# Text that a spreadsheet would run as a formula, unless it is just a signed number.
FORMULA_START = r"^\s*[=+\-@]"
SIGNED_NUMBER = r"^\s*[+\-][\d.,]*([eE][+\-]?\d+)?\s*$"


def nifti_bytes(image: nib.Nifti1Image) -> bytes:
    """A .nii.gz with no time stamp, so that the same result is the same bytes."""
    buffer = io.BytesIO()
    with igzip.IGzipFile(fileobj=buffer, mode="wb", compresslevel=1, mtime=0) as stream:
        image.to_stream(stream)
    return buffer.getvalue()


def json_text(content: Any) -> str:
    """Strict JSON: NaN and infinity become null."""
    loose = json.dumps(content, default=lambda value: value.tolist())
    return json.dumps(json.loads(loose, parse_constant=lambda _: None), indent=2) + "\n"


def _cell(value: object) -> object:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "n/a"
    if isinstance(value, float):
        return f"{value:.7g}"
    if (
        isinstance(value, str)
        and re.match(FORMULA_START, value)
        and not re.match(SIGNED_NUMBER, value)
    ):
        return f"'{value}"
    return value


def tsv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerows([map(_cell, row) for row in (header, *rows)])
    return text.getvalue()


def partial_path(path: Path) -> Path:
    """Where a file grows. The name is fixed, so a rerun replaces what a killed run left."""
    return path.with_name(f".{path.name}.partial")


def check_writable(folder: Path) -> None:
    """Fail before any work is done if `folder` could not be written."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise OutputError(f"cannot write to {folder}: {existing} is a file; choose another folder")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise OutputError(f"cannot write to {folder}: it is read-only; choose another folder")


@contextmanager
def writing_in(folder: Path) -> Iterator[None]:
    """Make the folder and keep other writers out of it, where its file system has locks."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            with suppress(ImportError, OSError):
                import fcntl

                descriptor = os.open(folder, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
    except OSError as error:
        raise OutputError(
            f"cannot write to {folder}: {error.strerror or error}; "
            "free space or choose another folder"
        ) from error


def write_together(contents: Mapping[Path, bytes | str]) -> None:
    """Write all files aside, then move them into place in order. Call within `writing_in`."""
    try:
        for path, content in contents.items():
            with partial_path(path).open("wb") as stream:
                stream.write(
                    content.encode(errors="replace") if isinstance(content, str) else content
                )
                stream.flush()
                os.fsync(stream.fileno())  # a full network disk may say so only here
    except BaseException:
        for path in contents:
            with suppress(OSError):
                partial_path(path).unlink()
        raise
    for path in contents:
        partial_path(path).replace(path)


def write_files(folder: Path, contents: Mapping[str, bytes | str]) -> list[Path]:
    paths = {folder / name: content for name, content in contents.items()}
    with writing_in(folder):
        write_together(paths)
    return list(paths)


def write_new(folder: Path, numbered: Callable[[int], Mapping[str, bytes | str]]) -> list[Path]:
    """Write the files ``numbered(n)`` for the first n, from 1, whose names are all free."""
    with writing_in(folder):
        sets = ({folder / name: item for name, item in numbered(n).items()} for n in count(1))
        paths = next(paths for paths in sets if not any(path.exists() for path in paths))
        write_together(paths)
    return list(paths)

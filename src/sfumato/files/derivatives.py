"""Where a result goes, so that it replaces its own earlier run and nothing else.

A result's JSON sidecar says which input it came from. A name that is taken by anything else is
passed over for the next numbered one.
"""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from sfumato.files.names import UNNAMED_IN_BIDS, Product, Stem
from sfumato.files.writing import json_text, partial_path, write_together, writing_in

FORMAT_VERSION = 1


def read_record(sidecar: Path) -> dict[str, Any] | None:
    """The content of a sidecar that Sfumato wrote; None for a missing or foreign file."""
    try:
        record = json.loads(sidecar.read_bytes())
    except (OSError, ValueError):
        return None
    return record if isinstance(record, dict) and "SfumatoFormat" in record else None


@dataclass(frozen=True)
class Destination:
    """One input's place in a folder.

    `location` and `content` are digests of the input's path and of its bytes. `first_number` is
    above 1 for the later ones of several inputs that share a name.
    """

    folder: Path
    stem: Stem
    sidecar: Product
    location: str
    content: str
    first_number: int = 1

    def _path(self, product: Product, number: int) -> Path:
        return self.folder / self.stem.name(product, number)

    def _earlier(self) -> tuple[int, dict[str, Any]] | None:
        """The number and record of this input's earlier result, even if the input has moved."""
        moved = None
        for number in count(1):
            record = read_record(path := self._path(self.sidecar, number))
            if record and record["Input"]["Location"] == self.location:
                return number, record
            if record and record["Input"]["SHA256"] == self.content and number == self.first_number:
                moved = number, record
            if number > self.first_number and not path.exists():
                break
        return moved

    def finished(self, fingerprint: str, extras: Collection[str]) -> dict[str, Any] | None:
        """The record of an earlier, complete result with the same inputs and settings."""
        if (earlier := self._earlier()) is None:
            return None
        _, record = earlier
        paths = [self.folder / name for name in record["Files"]]
        whole = all(path.exists() and not partial_path(path).exists() for path in paths)
        same = record["Fingerprint"] == fingerprint and set(extras) <= set(record["Extras"])
        return record if whole and same else None

    def write(self, record: Mapping[str, Any], files: Mapping[Product, bytes | str]) -> list[Path]:
        """Write the files and their sidecar, and return their paths."""
        with writing_in(self.folder):
            number, earlier = self._earlier() or (self.first_number, {"Files": []})
            own = {self.folder / Path(name).name for name in earlier["Files"]}
            while True:
                paths = [self._path(product, number) for product in (self.sidecar, *files)]
                if all(path in own or not path.exists() for path in paths):
                    break
                number, own = number + 1, set()
            source = {**record["Input"], "Location": self.location, "SHA256": self.content}
            names = [path.name for path in paths]
            sidecar = {**record, "SfumatoFormat": FORMAT_VERSION, "Input": source, "Files": names}
            # The sidecar moves first: it claims the names even if the run is killed right then.
            write_together(dict(zip(paths, [json_text(sidecar), *files.values()], strict=True)))
            for stale in own - set(paths):
                stale.unlink(missing_ok=True)
        return paths


def update_bidsignore(folder: Path) -> None:
    """Add to .bidsignore the kinds of file that BIDS has no name for."""
    path = folder / ".bidsignore"
    with writing_in(folder):
        lines = path.read_bytes().splitlines() if path.exists() else []
        if missing := [name.encode() for name in UNNAMED_IN_BIDS if name.encode() not in lines]:
            write_together({path: b"\n".join([*lines, *missing, b""])})

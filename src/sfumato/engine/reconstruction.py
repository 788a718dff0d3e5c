"""Opening and closing by reconstruction, inside a mask."""

import numpy as np

from sfumato.engine.compiled import kernel
from sfumato.engine.grid import Grid


@kernel
def _open(
    image: np.ndarray, inside: np.ndarray, index: np.ndarray, steps: np.ndarray
) -> np.ndarray:
    """Erode, then regrow under `image` by two raster scans and a queue (Vincent's hybrid)."""
    grown = np.zeros(len(image), np.float32)
    for p in index:
        lowest = image[p]
        for step in steps:
            lowest = min(lowest, image[p + step] if inside[p + step] else lowest)
        grown[p] = lowest
    before, after = steps[: len(steps) // 2], steps[len(steps) // 2 :]
    for p in index:
        highest = grown[p]
        for step in before:
            highest = max(highest, grown[p + step])
        grown[p] = min(highest, image[p])

    # A voxel waits in the ring at most once at a time, so the ring cannot overflow.
    ring, waiting = np.empty(len(index) + 1, np.int64), np.zeros(len(image), np.bool_)
    head = tail = 0
    for p in index[::-1]:
        highest = grown[p]
        for step in after:
            highest = max(highest, grown[p + step])
        grown[p] = min(highest, image[p])
        for step in after:
            if grown[p + step] < min(grown[p], image[p + step]):
                ring[tail], waiting[p], tail = p, True, tail + 1
                break
    while head != tail:
        p, head = ring[head], (head + 1) % len(ring)
        waiting[p] = False
        for step in steps:
            q = p + step
            if grown[q] < min(grown[p], image[q]):
                grown[q] = min(grown[p], image[q])
                if not waiting[q]:
                    ring[tail], waiting[q], tail = q, True, (tail + 1) % len(ring)
    return grown


def open_then_close(grid: Grid, values: np.ndarray) -> np.ndarray:
    """Remove bright and then dark details smaller than 3x3x3, and leave all else as it is."""
    padded = grid.padded
    steps = np.setdiff1d(grid.neighbour_offsets(), [0])
    inside = padded.spread(np.ones_like(values)) > 0
    # On ranks the complement is exact, so every result is one of the given values.
    levels, ranks = np.unique(values, return_inverse=True)
    for _ in ("opening", "closing"):
        ranks = (
            len(levels) - 1 - _open(padded.spread(ranks), inside, padded.index, steps)[padded.index]
        )
    return levels[ranks.astype(np.intp)]

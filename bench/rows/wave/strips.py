"""Cuts the grid into a strip of rows for each core.

A step is too short for threads to meet after each. So a strip takes several alone, on a window with as many
more rows on each inner side. Those rows go stale one by one, and are then copied afresh from their owners.
"""

from dataclasses import dataclass

import numpy as np
from harness import machine
from harness.contract import Options
from harness.fields import Field

from rows.wave.problem import SIDE

# Even, so that two buffers that take turns end as they began.
STEPS_ALONE = 16
MOST_STRIPS = 8


@dataclass(frozen=True)
class Strips:
    count: int

    @classmethod
    def of(cls, options: Options) -> "Strips":
        cores = min(machine.core_count(), MOST_STRIPS) if options.device == "cpu" else 1
        return cls(1 << (cores.bit_length() - 1))

    @property
    def own_rows(self) -> int:
        return SIDE // self.count

    @property
    def window_rows(self) -> int:
        return self.own_rows + STEPS_ALONE * min(2, self.count - 1)

    @property
    def first_rows(self) -> list[int]:
        """Where each window starts in the grid."""
        starts = (strip * self.own_rows - STEPS_ALONE for strip in range(self.count))
        return [min(max(start, 0), SIDE - self.window_rows) for start in starts]

    def split(self, field: Field | float) -> Field:
        """The windows, [strip, row, column]."""
        whole = np.broadcast_to(np.float32(field), (SIDE, SIDE))
        return np.stack([whole[first : first + self.window_rows] for first in self.first_rows])

    def join(self, windows: Field) -> Field:
        starts = (strip * self.own_rows - first for strip, first in enumerate(self.first_rows))
        parts = zip(windows, starts, strict=True)
        return np.concatenate([window[start : start + self.own_rows] for window, start in parts])

    def copies(self) -> list[tuple[int, int, int, int]]:
        """For each run of STEPS_ALONE stale rows: its strip and its start there, then its owner's."""
        firsts = self.first_rows
        return [
            (strip, row - first, owner, row - firsts[owner])
            for strip, first in enumerate(firsts)
            for row in range(first, first + self.window_rows, STEPS_ALONE)
            if (owner := row // self.own_rows) != strip
        ]

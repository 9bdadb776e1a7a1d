"""Pullback as the contender of a row whose simulator is a user's program."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness import evaluation
from harness.contract import Answer, Contender, Options


@dataclass(frozen=True)
class Task:
    program: Path
    settings: Mapping[str, Any]
    inputs: Mapping[str, Any]
    term: dict[str, Any]
    wrt: str

    @property
    def scene(self) -> dict[str, Any]:
        return {
            "simulator": "program",
            "model": {"source": self.program.read_text(encoding="utf-8")},
            "settings": {"precision": "float32", **self.settings},
            "inputs": self.inputs,
        }

    @contextmanager
    def prepare(self, options: Options) -> Iterator[Contender]:
        # With an empty cache the warm-up includes compiling, as a peer's does.
        with (
            tempfile.TemporaryDirectory() as cache,
            evaluation.prepare(
                replace(options, server_flags=("--program-cache", cache, *options.server_flags)),
                self.scene,
                lambda result: Answer(result.loss, result.gradients[self.wrt]),
                objective=[self.term],
                wrt=[self.wrt],
            ) as contender,
        ):
            yield contender

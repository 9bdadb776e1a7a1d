"""Pullback as the contender of a row whose simulator is a user's program."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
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

    def prepare(self, options: Options) -> AbstractContextManager[Contender]:
        return evaluation.prepare(
            options,
            self.scene,
            lambda result: Answer(result.loss, result.gradients[self.wrt]),
            objective=[self.term],
            wrt=[self.wrt],
        )

"""A rollout's stream of frames, taken one at a time or gathered into whole arrays."""

from __future__ import annotations

import contextlib
from collections.abc import Generator, Iterator, Mapping

import numpy as np

from pullback._base.errors import Error, member_failures
from pullback._base.progress import progress_bar
from pullback._base.report import Report, read_report, warn
from pullback._base.types import Array
from pullback._wire.tensors import Response, numpy_dtype
from pullback.v1 import service_pb2

_Responses = Generator[Response[service_pb2.RolloutResponse], None, None]


class Frame(dict[str, Array]):
    """The outputs at one step, with no frame axis.

    Attributes:
        step: Counted from the rollout's start.
        index: Its place among the frames that were asked for.
    """

    def __init__(self, outputs: Mapping[str, Array], step: int, index: int) -> None:
        super().__init__(outputs)
        self.step = step
        self.index = index


class FrameStream(Iterator[Frame]):
    """What `Session.frames` gives: each `Frame` in the order of time. Dropping it cancels the rollout.

    Attributes:
        outputs: At the end, the outputs that have no frame axis.
        failures: At the end, with `allow_failures`, the error of each member that failed.
        state_version: At the end, the session's state version.
        report: At the end, the events and warnings.
    """

    def __init__(self, responses: _Responses, allow_failures: bool) -> None:
        self.outputs: dict[str, Array] = {}
        self.failures: dict[int, Error] = {}
        self.state_version: int | None = None
        self.report: Report | None = None
        self._responses = responses
        self._allow_failures = allow_failures
        self._waiting: Iterator[service_pb2.Frame]
        self._take(next(responses))
        self._length = self._response.message.header.frames

    def __len__(self) -> int:
        return self._length

    def __next__(self) -> Frame:
        while (frame := next(self._waiting, None)) is None:
            if self.report is None and self._response.message.HasField("summary"):
                self._finish(self._response.message.summary)
            self._take(next(self._responses))
        return Frame(self._response.arrays(frame.outputs), frame.step, frame.index)

    def close(self) -> None:
        """Cancels the rollout. Unless the server had reached its end, the session stays as it was."""
        self._responses.close()
        self._waiting = iter(())

    def __enter__(self) -> FrameStream:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _take(self, response: Response[service_pb2.RolloutResponse]) -> None:
        self._response = response
        self._waiting = iter(response.message.frames)

    def _finish(self, summary: service_pb2.RolloutSummary) -> None:
        self.outputs = self._response.arrays(summary.outputs)
        self.state_version = summary.state_version
        self.report = read_report(summary.report)
        self.failures = member_failures(summary.member_statuses, allowed=self._allow_failures)
        warn(self.report)


def gather_frames(
    responses: _Responses, progress: bool = False
) -> tuple[dict[str, Array], Array, service_pb2.RolloutSummary]:
    """Copies each frame into its place as it comes, and returns the outputs, their steps and the summary."""
    outputs: dict[str, Array] = {}
    with contextlib.closing(responses), progress_bar(progress, "frame") as bar:
        for response in responses:
            if response.message.HasField("header"):
                header = response.message.header
                shapes = {name: layout.shape[:] for name, layout in header.outputs.items()}
                steps = np.zeros(header.frames, np.int64)
            for frame in response.message.frames:
                steps[frame.index] = frame.step
                if len(steps) == 1:
                    outputs = {
                        key: array.reshape(shapes[key])
                        for key, array in response.arrays(frame.outputs).items()
                    }
                    continue
                place = (slice(None), frame.index) if header.members else frame.index
                for name, tensor in frame.outputs.items():
                    if name not in outputs:
                        outputs[name] = np.zeros(shapes[name], numpy_dtype(tensor.dtype))
                    outputs[name][place] = response.view(tensor)
            if bar is not None:
                bar.total = header.frames
                bar.update(len(response.message.frames))
    summary = response.message.summary
    outputs.update(response.arrays(summary.outputs))
    return dict(sorted(outputs.items())), steps, summary

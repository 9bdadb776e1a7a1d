# mypy: ignore-errors
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Report(_message.Message):
    __slots__ = ["dt", "events", "smallest_approach_speed", "steps", "warnings"]
    DT_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    SMALLEST_APPROACH_SPEED_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    dt: float
    events: int
    smallest_approach_speed: float
    steps: int
    warnings: _containers.RepeatedCompositeFieldContainer[Warning]
    def __init__(self, events: _Optional[int] = ..., smallest_approach_speed: _Optional[float] = ..., warnings: _Optional[_Iterable[_Union[Warning, _Mapping]]] = ..., steps: _Optional[int] = ..., dt: _Optional[float] = ...) -> None: ...

class Warning(_message.Message):
    __slots__ = ["count", "member", "message", "reason"]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    MEMBER_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    count: int
    member: int
    message: str
    reason: str
    def __init__(self, reason: _Optional[str] = ..., message: _Optional[str] = ..., member: _Optional[int] = ..., count: _Optional[int] = ...) -> None: ...

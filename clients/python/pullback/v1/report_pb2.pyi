# mypy: ignore-errors
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Report(_message.Message):
    __slots__ = ["events", "smallest_approach_speed", "warnings"]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    SMALLEST_APPROACH_SPEED_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    events: int
    smallest_approach_speed: float
    warnings: _containers.RepeatedCompositeFieldContainer[Warning]
    def __init__(self, events: _Optional[int] = ..., smallest_approach_speed: _Optional[float] = ..., warnings: _Optional[_Iterable[_Union[Warning, _Mapping]]] = ...) -> None: ...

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

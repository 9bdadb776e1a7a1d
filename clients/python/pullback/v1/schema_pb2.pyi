# mypy: ignore-errors
from google.protobuf import struct_pb2 as _struct_pb2
from pullback.v1 import tensor_pb2 as _tensor_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Range(_message.Message):
    __slots__ = ["exclusive_min", "max", "min"]
    EXCLUSIVE_MIN_FIELD_NUMBER: _ClassVar[int]
    MAX_FIELD_NUMBER: _ClassVar[int]
    MIN_FIELD_NUMBER: _ClassVar[int]
    exclusive_min: bool
    max: float
    min: float
    def __init__(self, min: _Optional[float] = ..., max: _Optional[float] = ..., exclusive_min: bool = ...) -> None: ...

class SettingSchema(_message.Message):
    __slots__ = ["choices", "default_value", "help", "name", "range", "type", "unit"]
    CHOICES_FIELD_NUMBER: _ClassVar[int]
    DEFAULT_VALUE_FIELD_NUMBER: _ClassVar[int]
    HELP_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    RANGE_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    UNIT_FIELD_NUMBER: _ClassVar[int]
    choices: _containers.RepeatedScalarFieldContainer[str]
    default_value: _struct_pb2.Value
    help: str
    name: str
    range: Range
    type: str
    unit: str
    def __init__(self, name: _Optional[str] = ..., type: _Optional[str] = ..., default_value: _Optional[_Union[_struct_pb2.Value, _Mapping]] = ..., range: _Optional[_Union[Range, _Mapping]] = ..., choices: _Optional[_Iterable[str]] = ..., unit: _Optional[str] = ..., help: _Optional[str] = ...) -> None: ...

class Simulator(_message.Message):
    __slots__ = ["devices", "help", "inputs", "name", "outputs", "settings", "source", "takes_model"]
    DEVICES_FIELD_NUMBER: _ClassVar[int]
    HELP_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    TAKES_MODEL_FIELD_NUMBER: _ClassVar[int]
    devices: _containers.RepeatedScalarFieldContainer[str]
    help: str
    inputs: _containers.RepeatedCompositeFieldContainer[TensorSchema]
    name: str
    outputs: _containers.RepeatedCompositeFieldContainer[TensorSchema]
    settings: _containers.RepeatedCompositeFieldContainer[SettingSchema]
    source: str
    takes_model: bool
    def __init__(self, name: _Optional[str] = ..., help: _Optional[str] = ..., devices: _Optional[_Iterable[str]] = ..., settings: _Optional[_Iterable[_Union[SettingSchema, _Mapping]]] = ..., inputs: _Optional[_Iterable[_Union[TensorSchema, _Mapping]]] = ..., outputs: _Optional[_Iterable[_Union[TensorSchema, _Mapping]]] = ..., takes_model: bool = ..., source: _Optional[str] = ...) -> None: ...

class TensorLayout(_message.Message):
    __slots__ = ["dtype", "shape"]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    dtype: _tensor_pb2.DType
    shape: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, dtype: _Optional[_Union[_tensor_pb2.DType, str]] = ..., shape: _Optional[_Iterable[int]] = ...) -> None: ...

class TensorSchema(_message.Message):
    __slots__ = ["axes", "default_value", "frameless", "help", "integer", "name", "optional_axes", "range", "required", "state", "unit"]
    AXES_FIELD_NUMBER: _ClassVar[int]
    DEFAULT_VALUE_FIELD_NUMBER: _ClassVar[int]
    FRAMELESS_FIELD_NUMBER: _ClassVar[int]
    HELP_FIELD_NUMBER: _ClassVar[int]
    INTEGER_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    OPTIONAL_AXES_FIELD_NUMBER: _ClassVar[int]
    RANGE_FIELD_NUMBER: _ClassVar[int]
    REQUIRED_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    UNIT_FIELD_NUMBER: _ClassVar[int]
    axes: _containers.RepeatedScalarFieldContainer[str]
    default_value: str
    frameless: bool
    help: str
    integer: bool
    name: str
    optional_axes: int
    range: Range
    required: bool
    state: bool
    unit: str
    def __init__(self, name: _Optional[str] = ..., axes: _Optional[_Iterable[str]] = ..., optional_axes: _Optional[int] = ..., integer: bool = ..., required: bool = ..., state: bool = ..., default_value: _Optional[str] = ..., range: _Optional[_Union[Range, _Mapping]] = ..., unit: _Optional[str] = ..., help: _Optional[str] = ..., frameless: bool = ...) -> None: ...

# mypy: ignore-errors
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
D_TYPE_FLOAT32: DType
D_TYPE_FLOAT64: DType
D_TYPE_INT32: DType
D_TYPE_INT64: DType
D_TYPE_UINT8: DType
D_TYPE_UNSPECIFIED: DType

class Attachment(_message.Message):
    __slots__ = ["chunk", "size"]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    chunk: bytes
    size: int
    def __init__(self, size: _Optional[int] = ..., chunk: _Optional[bytes] = ...) -> None: ...

class Normal(_message.Message):
    __slots__ = ["mean", "mean_tensor", "seed", "std", "std_tensor"]
    MEAN_FIELD_NUMBER: _ClassVar[int]
    MEAN_TENSOR_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    STD_FIELD_NUMBER: _ClassVar[int]
    STD_TENSOR_FIELD_NUMBER: _ClassVar[int]
    mean: float
    mean_tensor: Tensor
    seed: int
    std: float
    std_tensor: Tensor
    def __init__(self, mean: _Optional[float] = ..., std: _Optional[float] = ..., seed: _Optional[int] = ..., mean_tensor: _Optional[_Union[Tensor, _Mapping]] = ..., std_tensor: _Optional[_Union[Tensor, _Mapping]] = ...) -> None: ...

class Path(_message.Message):
    __slots__ = ["high", "low", "seed", "start", "velocity_dt", "waypoints"]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    VELOCITY_DT_FIELD_NUMBER: _ClassVar[int]
    WAYPOINTS_FIELD_NUMBER: _ClassVar[int]
    high: Tensor
    low: Tensor
    seed: int
    start: Tensor
    velocity_dt: float
    waypoints: int
    def __init__(self, low: _Optional[_Union[Tensor, _Mapping]] = ..., high: _Optional[_Union[Tensor, _Mapping]] = ..., seed: _Optional[int] = ..., waypoints: _Optional[int] = ..., start: _Optional[_Union[Tensor, _Mapping]] = ..., velocity_dt: _Optional[float] = ...) -> None: ...

class Tensor(_message.Message):
    __slots__ = ["array_index", "attachment_offset", "data", "dtype", "normal", "path", "shape", "uniform", "values"]
    ARRAY_INDEX_FIELD_NUMBER: _ClassVar[int]
    ATTACHMENT_OFFSET_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    NORMAL_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    UNIFORM_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    array_index: int
    attachment_offset: int
    data: bytes
    dtype: DType
    normal: Normal
    path: Path
    shape: _containers.RepeatedScalarFieldContainer[int]
    uniform: Uniform
    values: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, dtype: _Optional[_Union[DType, str]] = ..., shape: _Optional[_Iterable[int]] = ..., data: _Optional[bytes] = ..., values: _Optional[_Iterable[float]] = ..., attachment_offset: _Optional[int] = ..., normal: _Optional[_Union[Normal, _Mapping]] = ..., uniform: _Optional[_Union[Uniform, _Mapping]] = ..., path: _Optional[_Union[Path, _Mapping]] = ..., array_index: _Optional[int] = ...) -> None: ...

class Uniform(_message.Message):
    __slots__ = ["high", "high_tensor", "low", "low_tensor", "seed"]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    HIGH_TENSOR_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    LOW_TENSOR_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    high: float
    high_tensor: Tensor
    low: float
    low_tensor: Tensor
    seed: int
    def __init__(self, low: _Optional[float] = ..., high: _Optional[float] = ..., seed: _Optional[int] = ..., low_tensor: _Optional[_Union[Tensor, _Mapping]] = ..., high_tensor: _Optional[_Union[Tensor, _Mapping]] = ...) -> None: ...

class DType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

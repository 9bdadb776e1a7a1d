# mypy: ignore-errors
from google.protobuf import struct_pb2 as _struct_pb2
from pullback.v1 import tensor_pb2 as _tensor_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Body(_message.Message):
    __slots__ = ["box", "capsule", "centered", "cylinder", "inputs", "mass", "mesh", "points", "position", "rotation", "scale", "spacing", "sphere", "volume"]
    class InputsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_pb2.Tensor
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...
    BOX_FIELD_NUMBER: _ClassVar[int]
    CAPSULE_FIELD_NUMBER: _ClassVar[int]
    CENTERED_FIELD_NUMBER: _ClassVar[int]
    CYLINDER_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    MASS_FIELD_NUMBER: _ClassVar[int]
    MESH_FIELD_NUMBER: _ClassVar[int]
    POINTS_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    ROTATION_FIELD_NUMBER: _ClassVar[int]
    SCALE_FIELD_NUMBER: _ClassVar[int]
    SPACING_FIELD_NUMBER: _ClassVar[int]
    SPHERE_FIELD_NUMBER: _ClassVar[int]
    VOLUME_FIELD_NUMBER: _ClassVar[int]
    box: Cuboid
    capsule: Cylinder
    centered: bool
    cylinder: Cylinder
    inputs: _containers.MessageMap[str, _tensor_pb2.Tensor]
    mass: float
    mesh: Mesh
    points: _tensor_pb2.Tensor
    position: _containers.RepeatedScalarFieldContainer[float]
    rotation: Rotation
    scale: _containers.RepeatedScalarFieldContainer[float]
    spacing: float
    sphere: Sphere
    volume: float
    def __init__(self, mesh: _Optional[_Union[Mesh, _Mapping]] = ..., points: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., sphere: _Optional[_Union[Sphere, _Mapping]] = ..., box: _Optional[_Union[Cuboid, _Mapping]] = ..., cylinder: _Optional[_Union[Cylinder, _Mapping]] = ..., capsule: _Optional[_Union[Cylinder, _Mapping]] = ..., scale: _Optional[_Iterable[float]] = ..., rotation: _Optional[_Union[Rotation, _Mapping]] = ..., position: _Optional[_Iterable[float]] = ..., centered: bool = ..., spacing: _Optional[float] = ..., volume: _Optional[float] = ..., mass: _Optional[float] = ..., inputs: _Optional[_Mapping[str, _tensor_pb2.Tensor]] = ...) -> None: ...

class Box(_message.Message):
    __slots__ = ["corner", "count", "inputs", "size", "spacing"]
    class InputsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_pb2.Tensor
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...
    CORNER_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    SPACING_FIELD_NUMBER: _ClassVar[int]
    corner: _containers.RepeatedScalarFieldContainer[float]
    count: _containers.RepeatedScalarFieldContainer[int]
    inputs: _containers.MessageMap[str, _tensor_pb2.Tensor]
    size: _containers.RepeatedScalarFieldContainer[float]
    spacing: float
    def __init__(self, corner: _Optional[_Iterable[float]] = ..., size: _Optional[_Iterable[float]] = ..., spacing: _Optional[float] = ..., count: _Optional[_Iterable[int]] = ..., inputs: _Optional[_Mapping[str, _tensor_pb2.Tensor]] = ...) -> None: ...

class Cuboid(_message.Message):
    __slots__ = ["size"]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    size: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, size: _Optional[_Iterable[float]] = ...) -> None: ...

class Cylinder(_message.Message):
    __slots__ = ["height", "radius"]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    RADIUS_FIELD_NUMBER: _ClassVar[int]
    height: float
    radius: float
    def __init__(self, radius: _Optional[float] = ..., height: _Optional[float] = ...) -> None: ...

class Mesh(_message.Message):
    __slots__ = ["faces", "vertices"]
    FACES_FIELD_NUMBER: _ClassVar[int]
    VERTICES_FIELD_NUMBER: _ClassVar[int]
    faces: _tensor_pb2.Tensor
    vertices: _tensor_pb2.Tensor
    def __init__(self, vertices: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., faces: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...

class Output(_message.Message):
    __slots__ = ["elements", "label", "mean", "name"]
    ELEMENTS_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    MEAN_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    elements: _containers.RepeatedScalarFieldContainer[int]
    label: str
    mean: bool
    name: str
    def __init__(self, name: _Optional[str] = ..., elements: _Optional[_Iterable[int]] = ..., mean: bool = ..., label: _Optional[str] = ...) -> None: ...

class Rotation(_message.Message):
    __slots__ = ["axis", "radians"]
    AXIS_FIELD_NUMBER: _ClassVar[int]
    RADIANS_FIELD_NUMBER: _ClassVar[int]
    axis: _containers.RepeatedScalarFieldContainer[float]
    radians: float
    def __init__(self, axis: _Optional[_Iterable[float]] = ..., radians: _Optional[float] = ...) -> None: ...

class Scene(_message.Message):
    __slots__ = ["batch", "bodies", "boxes", "inputs", "model", "settings", "simulator"]
    class BatchEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_pb2.Tensor
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...
    class InputsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_pb2.Tensor
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...
    BATCH_FIELD_NUMBER: _ClassVar[int]
    BODIES_FIELD_NUMBER: _ClassVar[int]
    BOXES_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    SIMULATOR_FIELD_NUMBER: _ClassVar[int]
    batch: _containers.MessageMap[str, _tensor_pb2.Tensor]
    bodies: _containers.RepeatedCompositeFieldContainer[Body]
    boxes: _containers.RepeatedCompositeFieldContainer[Box]
    inputs: _containers.MessageMap[str, _tensor_pb2.Tensor]
    model: _struct_pb2.Struct
    settings: _struct_pb2.Struct
    simulator: str
    def __init__(self, simulator: _Optional[str] = ..., settings: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., model: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., inputs: _Optional[_Mapping[str, _tensor_pb2.Tensor]] = ..., batch: _Optional[_Mapping[str, _tensor_pb2.Tensor]] = ..., boxes: _Optional[_Iterable[_Union[Box, _Mapping]]] = ..., bodies: _Optional[_Iterable[_Union[Body, _Mapping]]] = ...) -> None: ...

class SceneChanges(_message.Message):
    __slots__ = ["batch", "inputs", "settings"]
    class BatchEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_pb2.Tensor
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...
    class InputsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_pb2.Tensor
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...
    BATCH_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    batch: _containers.MessageMap[str, _tensor_pb2.Tensor]
    inputs: _containers.MessageMap[str, _tensor_pb2.Tensor]
    settings: _struct_pb2.Struct
    def __init__(self, settings: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., inputs: _Optional[_Mapping[str, _tensor_pb2.Tensor]] = ..., batch: _Optional[_Mapping[str, _tensor_pb2.Tensor]] = ...) -> None: ...

class Selection(_message.Message):
    __slots__ = ["every", "frames", "outputs"]
    EVERY_FIELD_NUMBER: _ClassVar[int]
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    every: int
    frames: _containers.RepeatedScalarFieldContainer[int]
    outputs: _containers.RepeatedCompositeFieldContainer[Output]
    def __init__(self, outputs: _Optional[_Iterable[_Union[Output, _Mapping]]] = ..., frames: _Optional[_Iterable[int]] = ..., every: _Optional[int] = ...) -> None: ...

class Sphere(_message.Message):
    __slots__ = ["radius"]
    RADIUS_FIELD_NUMBER: _ClassVar[int]
    radius: float
    def __init__(self, radius: _Optional[float] = ...) -> None: ...

# mypy: ignore-errors
from pullback.v1 import report_pb2 as _report_pb2
from pullback.v1 import tensor_pb2 as _tensor_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

CHAMFER_DIRECTION_BOTH: ChamferDirection
CHAMFER_DIRECTION_FROM_TARGET: ChamferDirection
CHAMFER_DIRECTION_TO_TARGET: ChamferDirection
CHAMFER_DIRECTION_UNSPECIFIED: ChamferDirection
DESCRIPTOR: _descriptor.FileDescriptor
METHOD_ADAM: Method
METHOD_GRADIENT_DESCENT: Method
METHOD_LBFGS: Method
METHOD_UNSPECIFIED: Method
SCALE_LINEAR: Scale
SCALE_LOG: Scale
SCALE_UNSPECIFIED: Scale
TERM_KIND_CHAMFER: TermKind
TERM_KIND_EXPRESSION: TermKind
TERM_KIND_GRID_MASS: TermKind
TERM_KIND_LINEAR: TermKind
TERM_KIND_SQUARED_DISTANCE: TermKind
TERM_KIND_UNSPECIFIED: TermKind

class GradientComparison(_message.Message):
    __slots__ = ["discontinuous", "error", "finite_difference", "input", "jvp", "passed", "step", "vjp"]
    DISCONTINUOUS_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    FINITE_DIFFERENCE_FIELD_NUMBER: _ClassVar[int]
    INPUT_FIELD_NUMBER: _ClassVar[int]
    JVP_FIELD_NUMBER: _ClassVar[int]
    PASSED_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    VJP_FIELD_NUMBER: _ClassVar[int]
    discontinuous: bool
    error: float
    finite_difference: float
    input: str
    jvp: float
    passed: bool
    step: float
    vjp: float
    def __init__(self, input: _Optional[str] = ..., vjp: _Optional[float] = ..., jvp: _Optional[float] = ..., finite_difference: _Optional[float] = ..., step: _Optional[float] = ..., error: _Optional[float] = ..., passed: bool = ..., discontinuous: bool = ...) -> None: ...

class Optimizer(_message.Message):
    __slots__ = ["beta1", "beta2", "clip_norm", "iterations", "learning_rate", "method", "resample", "tolerance", "variables"]
    BETA1_FIELD_NUMBER: _ClassVar[int]
    BETA2_FIELD_NUMBER: _ClassVar[int]
    CLIP_NORM_FIELD_NUMBER: _ClassVar[int]
    ITERATIONS_FIELD_NUMBER: _ClassVar[int]
    LEARNING_RATE_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    RESAMPLE_FIELD_NUMBER: _ClassVar[int]
    TOLERANCE_FIELD_NUMBER: _ClassVar[int]
    VARIABLES_FIELD_NUMBER: _ClassVar[int]
    beta1: float
    beta2: float
    clip_norm: float
    iterations: int
    learning_rate: float
    method: Method
    resample: _containers.RepeatedScalarFieldContainer[str]
    tolerance: float
    variables: _containers.RepeatedCompositeFieldContainer[Variable]
    def __init__(self, method: _Optional[_Union[Method, str]] = ..., variables: _Optional[_Iterable[_Union[Variable, _Mapping]]] = ..., iterations: _Optional[int] = ..., learning_rate: _Optional[float] = ..., clip_norm: _Optional[float] = ..., tolerance: _Optional[float] = ..., beta1: _Optional[float] = ..., beta2: _Optional[float] = ..., resample: _Optional[_Iterable[str]] = ...) -> None: ...

class Progress(_message.Message):
    __slots__ = ["best_batch", "best_inputs", "best_iteration", "best_loss", "gradient_norm", "iteration", "loss", "report", "stop_reason"]
    class BestBatchEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_pb2.Tensor
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...
    class BestInputsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_pb2.Tensor
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...
    BEST_BATCH_FIELD_NUMBER: _ClassVar[int]
    BEST_INPUTS_FIELD_NUMBER: _ClassVar[int]
    BEST_ITERATION_FIELD_NUMBER: _ClassVar[int]
    BEST_LOSS_FIELD_NUMBER: _ClassVar[int]
    GRADIENT_NORM_FIELD_NUMBER: _ClassVar[int]
    ITERATION_FIELD_NUMBER: _ClassVar[int]
    LOSS_FIELD_NUMBER: _ClassVar[int]
    REPORT_FIELD_NUMBER: _ClassVar[int]
    STOP_REASON_FIELD_NUMBER: _ClassVar[int]
    best_batch: _containers.MessageMap[str, _tensor_pb2.Tensor]
    best_inputs: _containers.MessageMap[str, _tensor_pb2.Tensor]
    best_iteration: int
    best_loss: float
    gradient_norm: float
    iteration: int
    loss: float
    report: _report_pb2.Report
    stop_reason: str
    def __init__(self, iteration: _Optional[int] = ..., loss: _Optional[float] = ..., gradient_norm: _Optional[float] = ..., best_loss: _Optional[float] = ..., best_iteration: _Optional[int] = ..., best_inputs: _Optional[_Mapping[str, _tensor_pb2.Tensor]] = ..., best_batch: _Optional[_Mapping[str, _tensor_pb2.Tensor]] = ..., stop_reason: _Optional[str] = ..., report: _Optional[_Union[_report_pb2.Report, _Mapping]] = ...) -> None: ...

class Term(_message.Message):
    __slots__ = ["cell_size", "direction", "elements", "every", "expression", "frames", "input", "kind", "mean", "output", "target", "target_column", "target_input", "targets", "weight"]
    CELL_SIZE_FIELD_NUMBER: _ClassVar[int]
    DIRECTION_FIELD_NUMBER: _ClassVar[int]
    ELEMENTS_FIELD_NUMBER: _ClassVar[int]
    EVERY_FIELD_NUMBER: _ClassVar[int]
    EXPRESSION_FIELD_NUMBER: _ClassVar[int]
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    INPUT_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    MEAN_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    TARGETS_FIELD_NUMBER: _ClassVar[int]
    TARGET_COLUMN_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    TARGET_INPUT_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    cell_size: float
    direction: ChamferDirection
    elements: _containers.RepeatedScalarFieldContainer[int]
    every: int
    expression: str
    frames: _containers.RepeatedScalarFieldContainer[int]
    input: str
    kind: TermKind
    mean: bool
    output: str
    target: _tensor_pb2.Tensor
    target_column: int
    target_input: str
    targets: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.Tensor]
    weight: _tensor_pb2.Tensor
    def __init__(self, kind: _Optional[_Union[TermKind, str]] = ..., output: _Optional[str] = ..., input: _Optional[str] = ..., elements: _Optional[_Iterable[int]] = ..., mean: bool = ..., frames: _Optional[_Iterable[int]] = ..., every: _Optional[int] = ..., weight: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., target: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., expression: _Optional[str] = ..., target_input: _Optional[str] = ..., target_column: _Optional[int] = ..., targets: _Optional[_Iterable[_Union[_tensor_pb2.Tensor, _Mapping]]] = ..., direction: _Optional[_Union[ChamferDirection, str]] = ..., cell_size: _Optional[float] = ...) -> None: ...

class Variable(_message.Message):
    __slots__ = ["elements", "input", "lower", "scale", "upper"]
    ELEMENTS_FIELD_NUMBER: _ClassVar[int]
    INPUT_FIELD_NUMBER: _ClassVar[int]
    LOWER_FIELD_NUMBER: _ClassVar[int]
    SCALE_FIELD_NUMBER: _ClassVar[int]
    UPPER_FIELD_NUMBER: _ClassVar[int]
    elements: _containers.RepeatedScalarFieldContainer[int]
    input: str
    lower: _tensor_pb2.Tensor
    scale: Scale
    upper: _tensor_pb2.Tensor
    def __init__(self, input: _Optional[str] = ..., elements: _Optional[_Iterable[int]] = ..., lower: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., upper: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., scale: _Optional[_Union[Scale, str]] = ...) -> None: ...

class TermKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class ChamferDirection(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Method(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Scale(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

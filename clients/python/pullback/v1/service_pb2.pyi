# mypy: ignore-errors
from google.protobuf import struct_pb2 as _struct_pb2
from pullback.v1 import error_pb2 as _error_pb2
from pullback.v1 import report_pb2 as _report_pb2
from pullback.v1 import scene_pb2 as _scene_pb2
from pullback.v1 import schema_pb2 as _schema_pb2
from pullback.v1 import study_pb2 as _study_pb2
from pullback.v1 import tensor_pb2 as _tensor_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
JACOBIAN_MODE_FORWARD: JacobianMode
JACOBIAN_MODE_REVERSE: JacobianMode
JACOBIAN_MODE_UNSPECIFIED: JacobianMode

class CheckGradientRequest(_message.Message):
    __slots__ = ["attachment", "cotangents", "objective", "scene", "seed", "selection", "session_id", "tolerance", "wrt"]
    class CotangentsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_pb2.Tensor
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...
    ATTACHMENT_FIELD_NUMBER: _ClassVar[int]
    COTANGENTS_FIELD_NUMBER: _ClassVar[int]
    OBJECTIVE_FIELD_NUMBER: _ClassVar[int]
    SCENE_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    TOLERANCE_FIELD_NUMBER: _ClassVar[int]
    WRT_FIELD_NUMBER: _ClassVar[int]
    attachment: _tensor_pb2.Attachment
    cotangents: _containers.MessageMap[str, _tensor_pb2.Tensor]
    objective: _containers.RepeatedCompositeFieldContainer[_study_pb2.Term]
    scene: _scene_pb2.Scene
    seed: int
    selection: _scene_pb2.Selection
    session_id: str
    tolerance: float
    wrt: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, scene: _Optional[_Union[_scene_pb2.Scene, _Mapping]] = ..., session_id: _Optional[str] = ..., selection: _Optional[_Union[_scene_pb2.Selection, _Mapping]] = ..., cotangents: _Optional[_Mapping[str, _tensor_pb2.Tensor]] = ..., objective: _Optional[_Iterable[_Union[_study_pb2.Term, _Mapping]]] = ..., wrt: _Optional[_Iterable[str]] = ..., tolerance: _Optional[float] = ..., seed: _Optional[int] = ..., attachment: _Optional[_Union[_tensor_pb2.Attachment, _Mapping]] = ...) -> None: ...

class CheckGradientResponse(_message.Message):
    __slots__ = ["comparisons", "passed", "report"]
    COMPARISONS_FIELD_NUMBER: _ClassVar[int]
    PASSED_FIELD_NUMBER: _ClassVar[int]
    REPORT_FIELD_NUMBER: _ClassVar[int]
    comparisons: _containers.RepeatedCompositeFieldContainer[_study_pb2.GradientComparison]
    passed: bool
    report: _report_pb2.Report
    def __init__(self, passed: bool = ..., comparisons: _Optional[_Iterable[_Union[_study_pb2.GradientComparison, _Mapping]]] = ..., report: _Optional[_Union[_report_pb2.Report, _Mapping]] = ...) -> None: ...

class CreateSessionRequest(_message.Message):
    __slots__ = ["attachment", "scene"]
    ATTACHMENT_FIELD_NUMBER: _ClassVar[int]
    SCENE_FIELD_NUMBER: _ClassVar[int]
    attachment: _tensor_pb2.Attachment
    scene: _scene_pb2.Scene
    def __init__(self, scene: _Optional[_Union[_scene_pb2.Scene, _Mapping]] = ..., attachment: _Optional[_Union[_tensor_pb2.Attachment, _Mapping]] = ...) -> None: ...

class CreateSessionResponse(_message.Message):
    __slots__ = ["session"]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    session: Session
    def __init__(self, session: _Optional[_Union[Session, _Mapping]] = ...) -> None: ...

class DeleteSessionRequest(_message.Message):
    __slots__ = ["session_id"]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    session_id: str
    def __init__(self, session_id: _Optional[str] = ...) -> None: ...

class DeleteSessionResponse(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class DeleteTapeRequest(_message.Message):
    __slots__ = ["session_id", "tape_id"]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    TAPE_ID_FIELD_NUMBER: _ClassVar[int]
    session_id: str
    tape_id: str
    def __init__(self, session_id: _Optional[str] = ..., tape_id: _Optional[str] = ...) -> None: ...

class DeleteTapeResponse(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class DescribeSimulatorRequest(_message.Message):
    __slots__ = ["model", "name"]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    model: _struct_pb2.Struct
    name: str
    def __init__(self, name: _Optional[str] = ..., model: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ...) -> None: ...

class DescribeSimulatorResponse(_message.Message):
    __slots__ = ["simulator"]
    SIMULATOR_FIELD_NUMBER: _ClassVar[int]
    simulator: _schema_pb2.Simulator
    def __init__(self, simulator: _Optional[_Union[_schema_pb2.Simulator, _Mapping]] = ...) -> None: ...

class DesignResult(_message.Message):
    __slots__ = ["iterations", "loss", "status", "stop_reason", "warnings"]
    ITERATIONS_FIELD_NUMBER: _ClassVar[int]
    LOSS_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    STOP_REASON_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    iterations: int
    loss: float
    status: _error_pb2.Status
    stop_reason: str
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, status: _Optional[_Union[_error_pb2.Status, _Mapping]] = ..., loss: _Optional[float] = ..., warnings: _Optional[_Iterable[str]] = ..., iterations: _Optional[int] = ..., stop_reason: _Optional[str] = ...) -> None: ...

class Device(_message.Message):
    __slots__ = ["description", "failure", "kind", "memory_limit", "memory_used", "name"]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    MEMORY_LIMIT_FIELD_NUMBER: _ClassVar[int]
    MEMORY_USED_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    description: str
    failure: str
    kind: str
    memory_limit: int
    memory_used: int
    name: str
    def __init__(self, kind: _Optional[str] = ..., description: _Optional[str] = ..., memory_limit: _Optional[int] = ..., memory_used: _Optional[int] = ..., name: _Optional[str] = ..., failure: _Optional[str] = ...) -> None: ...

class EstimateRequest(_message.Message):
    __slots__ = ["attachment", "changes", "scene", "selection", "session_id", "unknown_batch", "unknown_inputs"]
    class UnknownBatchEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _schema_pb2.TensorLayout
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_schema_pb2.TensorLayout, _Mapping]] = ...) -> None: ...
    class UnknownInputsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _schema_pb2.TensorLayout
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_schema_pb2.TensorLayout, _Mapping]] = ...) -> None: ...
    ATTACHMENT_FIELD_NUMBER: _ClassVar[int]
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    SCENE_FIELD_NUMBER: _ClassVar[int]
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_BATCH_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_INPUTS_FIELD_NUMBER: _ClassVar[int]
    attachment: _tensor_pb2.Attachment
    changes: _scene_pb2.SceneChanges
    scene: _scene_pb2.Scene
    selection: _scene_pb2.Selection
    session_id: str
    unknown_batch: _containers.MessageMap[str, _schema_pb2.TensorLayout]
    unknown_inputs: _containers.MessageMap[str, _schema_pb2.TensorLayout]
    def __init__(self, scene: _Optional[_Union[_scene_pb2.Scene, _Mapping]] = ..., selection: _Optional[_Union[_scene_pb2.Selection, _Mapping]] = ..., session_id: _Optional[str] = ..., changes: _Optional[_Union[_scene_pb2.SceneChanges, _Mapping]] = ..., unknown_inputs: _Optional[_Mapping[str, _schema_pb2.TensorLayout]] = ..., unknown_batch: _Optional[_Mapping[str, _schema_pb2.TensorLayout]] = ..., attachment: _Optional[_Union[_tensor_pb2.Attachment, _Mapping]] = ...) -> None: ...

class EstimateResponse(_message.Message):
    __slots__ = ["inputs", "outputs", "recomputations", "rollout_bytes", "tape_bytes", "work"]
    class InputsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _schema_pb2.TensorLayout
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_schema_pb2.TensorLayout, _Mapping]] = ...) -> None: ...
    class OutputsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _schema_pb2.TensorLayout
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_schema_pb2.TensorLayout, _Mapping]] = ...) -> None: ...
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    RECOMPUTATIONS_FIELD_NUMBER: _ClassVar[int]
    ROLLOUT_BYTES_FIELD_NUMBER: _ClassVar[int]
    TAPE_BYTES_FIELD_NUMBER: _ClassVar[int]
    WORK_FIELD_NUMBER: _ClassVar[int]
    inputs: _containers.MessageMap[str, _schema_pb2.TensorLayout]
    outputs: _containers.MessageMap[str, _schema_pb2.TensorLayout]
    recomputations: int
    rollout_bytes: int
    tape_bytes: int
    work: float
    def __init__(self, inputs: _Optional[_Mapping[str, _schema_pb2.TensorLayout]] = ..., outputs: _Optional[_Mapping[str, _schema_pb2.TensorLayout]] = ..., rollout_bytes: _Optional[int] = ..., tape_bytes: _Optional[int] = ..., recomputations: _Optional[int] = ..., work: _Optional[float] = ...) -> None: ...

class EvaluateRequest(_message.Message):
    __slots__ = ["adjoint_norms", "attachment", "batch_mean", "by_member", "changes", "cotangents", "no_outputs", "objective", "plain_numbers", "scene", "selection", "session_id", "truncate", "wrt"]
    class CotangentsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_pb2.Tensor
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...
    ADJOINT_NORMS_FIELD_NUMBER: _ClassVar[int]
    ATTACHMENT_FIELD_NUMBER: _ClassVar[int]
    BATCH_MEAN_FIELD_NUMBER: _ClassVar[int]
    BY_MEMBER_FIELD_NUMBER: _ClassVar[int]
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    COTANGENTS_FIELD_NUMBER: _ClassVar[int]
    NO_OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    OBJECTIVE_FIELD_NUMBER: _ClassVar[int]
    PLAIN_NUMBERS_FIELD_NUMBER: _ClassVar[int]
    SCENE_FIELD_NUMBER: _ClassVar[int]
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    TRUNCATE_FIELD_NUMBER: _ClassVar[int]
    WRT_FIELD_NUMBER: _ClassVar[int]
    adjoint_norms: bool
    attachment: _tensor_pb2.Attachment
    batch_mean: bool
    by_member: bool
    changes: _scene_pb2.SceneChanges
    cotangents: _containers.MessageMap[str, _tensor_pb2.Tensor]
    no_outputs: bool
    objective: _containers.RepeatedCompositeFieldContainer[_study_pb2.Term]
    plain_numbers: bool
    scene: _scene_pb2.Scene
    selection: _scene_pb2.Selection
    session_id: str
    truncate: int
    wrt: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, scene: _Optional[_Union[_scene_pb2.Scene, _Mapping]] = ..., selection: _Optional[_Union[_scene_pb2.Selection, _Mapping]] = ..., cotangents: _Optional[_Mapping[str, _tensor_pb2.Tensor]] = ..., wrt: _Optional[_Iterable[str]] = ..., by_member: bool = ..., objective: _Optional[_Iterable[_Union[_study_pb2.Term, _Mapping]]] = ..., adjoint_norms: bool = ..., truncate: _Optional[int] = ..., batch_mean: bool = ..., session_id: _Optional[str] = ..., changes: _Optional[_Union[_scene_pb2.SceneChanges, _Mapping]] = ..., no_outputs: bool = ..., plain_numbers: bool = ..., attachment: _Optional[_Union[_tensor_pb2.Attachment, _Mapping]] = ...) -> None: ...

class EvaluateResponse(_message.Message):
    __slots__ = ["adjoint_norms", "attachment", "gradients", "loss", "member_statuses", "outputs", "report"]
    class GradientsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_pb2.Tensor
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...
    class OutputsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_pb2.Tensor
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...
    ADJOINT_NORMS_FIELD_NUMBER: _ClassVar[int]
    ATTACHMENT_FIELD_NUMBER: _ClassVar[int]
    GRADIENTS_FIELD_NUMBER: _ClassVar[int]
    LOSS_FIELD_NUMBER: _ClassVar[int]
    MEMBER_STATUSES_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    REPORT_FIELD_NUMBER: _ClassVar[int]
    adjoint_norms: _tensor_pb2.Tensor
    attachment: _tensor_pb2.Attachment
    gradients: _containers.MessageMap[str, _tensor_pb2.Tensor]
    loss: float
    member_statuses: _containers.RepeatedCompositeFieldContainer[_error_pb2.Status]
    outputs: _containers.MessageMap[str, _tensor_pb2.Tensor]
    report: _report_pb2.Report
    def __init__(self, outputs: _Optional[_Mapping[str, _tensor_pb2.Tensor]] = ..., gradients: _Optional[_Mapping[str, _tensor_pb2.Tensor]] = ..., member_statuses: _Optional[_Iterable[_Union[_error_pb2.Status, _Mapping]]] = ..., loss: _Optional[float] = ..., report: _Optional[_Union[_report_pb2.Report, _Mapping]] = ..., adjoint_norms: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., attachment: _Optional[_Union[_tensor_pb2.Attachment, _Mapping]] = ...) -> None: ...

class ExportSessionRequest(_message.Message):
    __slots__ = ["session_id"]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    session_id: str
    def __init__(self, session_id: _Optional[str] = ...) -> None: ...

class ExportSessionResponse(_message.Message):
    __slots__ = ["chunk"]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    chunk: bytes
    def __init__(self, chunk: _Optional[bytes] = ...) -> None: ...

class Frame(_message.Message):
    __slots__ = ["index", "outputs", "step"]
    class OutputsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_pb2.Tensor
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...
    INDEX_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    index: int
    outputs: _containers.MessageMap[str, _tensor_pb2.Tensor]
    step: int
    def __init__(self, index: _Optional[int] = ..., step: _Optional[int] = ..., outputs: _Optional[_Mapping[str, _tensor_pb2.Tensor]] = ...) -> None: ...

class GetServerInfoRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class GetServerInfoResponse(_message.Message):
    __slots__ = ["devices", "limits", "max_values", "tape_memory", "user", "version"]
    DEVICES_FIELD_NUMBER: _ClassVar[int]
    LIMITS_FIELD_NUMBER: _ClassVar[int]
    MAX_VALUES_FIELD_NUMBER: _ClassVar[int]
    TAPE_MEMORY_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    devices: _containers.RepeatedCompositeFieldContainer[Device]
    limits: Limits
    max_values: int
    tape_memory: int
    user: str
    version: str
    def __init__(self, version: _Optional[str] = ..., devices: _Optional[_Iterable[_Union[Device, _Mapping]]] = ..., tape_memory: _Optional[int] = ..., max_values: _Optional[int] = ..., limits: _Optional[_Union[Limits, _Mapping]] = ..., user: _Optional[str] = ...) -> None: ...

class GetSessionRequest(_message.Message):
    __slots__ = ["current_state", "inputs", "plain_numbers", "session_id"]
    CURRENT_STATE_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    PLAIN_NUMBERS_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    current_state: bool
    inputs: _containers.RepeatedScalarFieldContainer[str]
    plain_numbers: bool
    session_id: str
    def __init__(self, session_id: _Optional[str] = ..., inputs: _Optional[_Iterable[str]] = ..., current_state: bool = ..., plain_numbers: bool = ...) -> None: ...

class GetSessionResponse(_message.Message):
    __slots__ = ["attachment", "current_state", "inputs", "session"]
    class InputsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_pb2.Tensor
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...
    ATTACHMENT_FIELD_NUMBER: _ClassVar[int]
    CURRENT_STATE_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    attachment: _tensor_pb2.Attachment
    current_state: _scene_pb2.SceneChanges
    inputs: _containers.MessageMap[str, _tensor_pb2.Tensor]
    session: Session
    def __init__(self, session: _Optional[_Union[Session, _Mapping]] = ..., inputs: _Optional[_Mapping[str, _tensor_pb2.Tensor]] = ..., current_state: _Optional[_Union[_scene_pb2.SceneChanges, _Mapping]] = ..., attachment: _Optional[_Union[_tensor_pb2.Attachment, _Mapping]] = ...) -> None: ...

class GradientRequest(_message.Message):
    __slots__ = ["changes", "files", "scene"]
    class FilesEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bytes
        def __init__(self, key: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    SCENE_FIELD_NUMBER: _ClassVar[int]
    changes: _scene_pb2.SceneChanges
    files: _containers.ScalarMap[str, bytes]
    scene: str
    def __init__(self, scene: _Optional[str] = ..., files: _Optional[_Mapping[str, bytes]] = ..., changes: _Optional[_Union[_scene_pb2.SceneChanges, _Mapping]] = ...) -> None: ...

class GradientResponse(_message.Message):
    __slots__ = ["gradients", "loss", "outputs", "report"]
    class GradientsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_pb2.Tensor
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...
    class OutputsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_pb2.Tensor
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...
    GRADIENTS_FIELD_NUMBER: _ClassVar[int]
    LOSS_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    REPORT_FIELD_NUMBER: _ClassVar[int]
    gradients: _containers.MessageMap[str, _tensor_pb2.Tensor]
    loss: float
    outputs: _containers.MessageMap[str, _tensor_pb2.Tensor]
    report: _report_pb2.Report
    def __init__(self, outputs: _Optional[_Mapping[str, _tensor_pb2.Tensor]] = ..., gradients: _Optional[_Mapping[str, _tensor_pb2.Tensor]] = ..., loss: _Optional[float] = ..., report: _Optional[_Union[_report_pb2.Report, _Mapping]] = ...) -> None: ...

class ImportSessionRequest(_message.Message):
    __slots__ = ["chunk"]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    chunk: bytes
    def __init__(self, chunk: _Optional[bytes] = ...) -> None: ...

class ImportSessionResponse(_message.Message):
    __slots__ = ["session"]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    session: Session
    def __init__(self, session: _Optional[_Union[Session, _Mapping]] = ...) -> None: ...

class JacobianRequest(_message.Message):
    __slots__ = ["attachment", "changes", "mode", "plain_numbers", "scene", "selection", "session_id", "wrt"]
    ATTACHMENT_FIELD_NUMBER: _ClassVar[int]
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    MODE_FIELD_NUMBER: _ClassVar[int]
    PLAIN_NUMBERS_FIELD_NUMBER: _ClassVar[int]
    SCENE_FIELD_NUMBER: _ClassVar[int]
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    WRT_FIELD_NUMBER: _ClassVar[int]
    attachment: _tensor_pb2.Attachment
    changes: _scene_pb2.SceneChanges
    mode: JacobianMode
    plain_numbers: bool
    scene: _scene_pb2.Scene
    selection: _scene_pb2.Selection
    session_id: str
    wrt: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, scene: _Optional[_Union[_scene_pb2.Scene, _Mapping]] = ..., session_id: _Optional[str] = ..., changes: _Optional[_Union[_scene_pb2.SceneChanges, _Mapping]] = ..., selection: _Optional[_Union[_scene_pb2.Selection, _Mapping]] = ..., wrt: _Optional[_Iterable[str]] = ..., mode: _Optional[_Union[JacobianMode, str]] = ..., plain_numbers: bool = ..., attachment: _Optional[_Union[_tensor_pb2.Attachment, _Mapping]] = ...) -> None: ...

class JacobianResponse(_message.Message):
    __slots__ = ["attachment", "jacobians", "member_statuses", "outputs", "report"]
    class JacobiansEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Jacobians
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Jacobians, _Mapping]] = ...) -> None: ...
    class OutputsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_pb2.Tensor
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...
    ATTACHMENT_FIELD_NUMBER: _ClassVar[int]
    JACOBIANS_FIELD_NUMBER: _ClassVar[int]
    MEMBER_STATUSES_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    REPORT_FIELD_NUMBER: _ClassVar[int]
    attachment: _tensor_pb2.Attachment
    jacobians: _containers.MessageMap[str, Jacobians]
    member_statuses: _containers.RepeatedCompositeFieldContainer[_error_pb2.Status]
    outputs: _containers.MessageMap[str, _tensor_pb2.Tensor]
    report: _report_pb2.Report
    def __init__(self, outputs: _Optional[_Mapping[str, _tensor_pb2.Tensor]] = ..., jacobians: _Optional[_Mapping[str, Jacobians]] = ..., member_statuses: _Optional[_Iterable[_Union[_error_pb2.Status, _Mapping]]] = ..., report: _Optional[_Union[_report_pb2.Report, _Mapping]] = ..., attachment: _Optional[_Union[_tensor_pb2.Attachment, _Mapping]] = ...) -> None: ...

class Jacobians(_message.Message):
    __slots__ = ["by_input"]
    class ByInputEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_pb2.Tensor
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...
    BY_INPUT_FIELD_NUMBER: _ClassVar[int]
    by_input: _containers.MessageMap[str, _tensor_pb2.Tensor]
    def __init__(self, by_input: _Optional[_Mapping[str, _tensor_pb2.Tensor]] = ...) -> None: ...

class JvpRequest(_message.Message):
    __slots__ = ["attachment", "directions", "plain_numbers", "session_id", "tangents", "tape_id"]
    class TangentsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_pb2.Tensor
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...
    ATTACHMENT_FIELD_NUMBER: _ClassVar[int]
    DIRECTIONS_FIELD_NUMBER: _ClassVar[int]
    PLAIN_NUMBERS_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    TANGENTS_FIELD_NUMBER: _ClassVar[int]
    TAPE_ID_FIELD_NUMBER: _ClassVar[int]
    attachment: _tensor_pb2.Attachment
    directions: int
    plain_numbers: bool
    session_id: str
    tangents: _containers.MessageMap[str, _tensor_pb2.Tensor]
    tape_id: str
    def __init__(self, session_id: _Optional[str] = ..., tape_id: _Optional[str] = ..., tangents: _Optional[_Mapping[str, _tensor_pb2.Tensor]] = ..., directions: _Optional[int] = ..., plain_numbers: bool = ..., attachment: _Optional[_Union[_tensor_pb2.Attachment, _Mapping]] = ...) -> None: ...

class JvpResponse(_message.Message):
    __slots__ = ["attachment", "member_statuses", "tangents"]
    class TangentsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_pb2.Tensor
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...
    ATTACHMENT_FIELD_NUMBER: _ClassVar[int]
    MEMBER_STATUSES_FIELD_NUMBER: _ClassVar[int]
    TANGENTS_FIELD_NUMBER: _ClassVar[int]
    attachment: _tensor_pb2.Attachment
    member_statuses: _containers.RepeatedCompositeFieldContainer[_error_pb2.Status]
    tangents: _containers.MessageMap[str, _tensor_pb2.Tensor]
    def __init__(self, tangents: _Optional[_Mapping[str, _tensor_pb2.Tensor]] = ..., member_statuses: _Optional[_Iterable[_Union[_error_pb2.Status, _Mapping]]] = ..., attachment: _Optional[_Union[_tensor_pb2.Attachment, _Mapping]] = ...) -> None: ...

class Limits(_message.Message):
    __slots__ = ["host_memory", "session_idle_seconds", "session_memory", "tape_idle_seconds", "user_calls", "user_device_memory", "user_host_memory", "user_sessions", "work"]
    HOST_MEMORY_FIELD_NUMBER: _ClassVar[int]
    SESSION_IDLE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    SESSION_MEMORY_FIELD_NUMBER: _ClassVar[int]
    TAPE_IDLE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    USER_CALLS_FIELD_NUMBER: _ClassVar[int]
    USER_DEVICE_MEMORY_FIELD_NUMBER: _ClassVar[int]
    USER_HOST_MEMORY_FIELD_NUMBER: _ClassVar[int]
    USER_SESSIONS_FIELD_NUMBER: _ClassVar[int]
    WORK_FIELD_NUMBER: _ClassVar[int]
    host_memory: int
    session_idle_seconds: float
    session_memory: int
    tape_idle_seconds: float
    user_calls: int
    user_device_memory: int
    user_host_memory: int
    user_sessions: int
    work: float
    def __init__(self, host_memory: _Optional[int] = ..., user_host_memory: _Optional[int] = ..., user_device_memory: _Optional[int] = ..., session_memory: _Optional[int] = ..., user_calls: _Optional[int] = ..., user_sessions: _Optional[int] = ..., work: _Optional[float] = ..., session_idle_seconds: _Optional[float] = ..., tape_idle_seconds: _Optional[float] = ...) -> None: ...

class ListSessionsRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class ListSessionsResponse(_message.Message):
    __slots__ = ["sessions"]
    SESSIONS_FIELD_NUMBER: _ClassVar[int]
    sessions: _containers.RepeatedCompositeFieldContainer[Session]
    def __init__(self, sessions: _Optional[_Iterable[_Union[Session, _Mapping]]] = ...) -> None: ...

class ListSimulatorsRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class ListSimulatorsResponse(_message.Message):
    __slots__ = ["simulators"]
    SIMULATORS_FIELD_NUMBER: _ClassVar[int]
    simulators: _containers.RepeatedCompositeFieldContainer[_schema_pb2.Simulator]
    def __init__(self, simulators: _Optional[_Iterable[_Union[_schema_pb2.Simulator, _Mapping]]] = ...) -> None: ...

class OptimizeRequest(_message.Message):
    __slots__ = ["attachment", "batch_mean", "objective", "optimizer", "plain_numbers", "resume", "run_id", "scene", "session_id", "truncate"]
    ATTACHMENT_FIELD_NUMBER: _ClassVar[int]
    BATCH_MEAN_FIELD_NUMBER: _ClassVar[int]
    OBJECTIVE_FIELD_NUMBER: _ClassVar[int]
    OPTIMIZER_FIELD_NUMBER: _ClassVar[int]
    PLAIN_NUMBERS_FIELD_NUMBER: _ClassVar[int]
    RESUME_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    SCENE_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    TRUNCATE_FIELD_NUMBER: _ClassVar[int]
    attachment: _tensor_pb2.Attachment
    batch_mean: bool
    objective: _containers.RepeatedCompositeFieldContainer[_study_pb2.Term]
    optimizer: _study_pb2.Optimizer
    plain_numbers: bool
    resume: bool
    run_id: str
    scene: _scene_pb2.Scene
    session_id: str
    truncate: int
    def __init__(self, scene: _Optional[_Union[_scene_pb2.Scene, _Mapping]] = ..., session_id: _Optional[str] = ..., objective: _Optional[_Iterable[_Union[_study_pb2.Term, _Mapping]]] = ..., optimizer: _Optional[_Union[_study_pb2.Optimizer, _Mapping]] = ..., truncate: _Optional[int] = ..., batch_mean: bool = ..., resume: bool = ..., run_id: _Optional[str] = ..., plain_numbers: bool = ..., attachment: _Optional[_Union[_tensor_pb2.Attachment, _Mapping]] = ...) -> None: ...

class OptimizeResponse(_message.Message):
    __slots__ = ["attachment", "progress"]
    ATTACHMENT_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    attachment: _tensor_pb2.Attachment
    progress: _study_pb2.Progress
    def __init__(self, progress: _Optional[_Union[_study_pb2.Progress, _Mapping]] = ..., attachment: _Optional[_Union[_tensor_pb2.Attachment, _Mapping]] = ...) -> None: ...

class ReadSceneRequest(_message.Message):
    __slots__ = ["attachment", "files", "name", "partial", "text"]
    class FilesEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_pb2.Tensor
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...
    ATTACHMENT_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    PARTIAL_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    attachment: _tensor_pb2.Attachment
    files: _containers.MessageMap[str, _tensor_pb2.Tensor]
    name: str
    partial: bool
    text: _tensor_pb2.Tensor
    def __init__(self, name: _Optional[str] = ..., text: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., files: _Optional[_Mapping[str, _tensor_pb2.Tensor]] = ..., partial: bool = ..., attachment: _Optional[_Union[_tensor_pb2.Attachment, _Mapping]] = ...) -> None: ...

class ReadSceneResponse(_message.Message):
    __slots__ = ["attachment", "optimizer", "places", "request", "shape_advice", "wanted_files"]
    class PlacesEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class ShapeAdviceEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class WantedFilesEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    ATTACHMENT_FIELD_NUMBER: _ClassVar[int]
    OPTIMIZER_FIELD_NUMBER: _ClassVar[int]
    PLACES_FIELD_NUMBER: _ClassVar[int]
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    SHAPE_ADVICE_FIELD_NUMBER: _ClassVar[int]
    WANTED_FILES_FIELD_NUMBER: _ClassVar[int]
    attachment: _tensor_pb2.Attachment
    optimizer: _study_pb2.Optimizer
    places: _containers.ScalarMap[str, str]
    request: EvaluateRequest
    shape_advice: _containers.ScalarMap[str, str]
    wanted_files: _containers.ScalarMap[str, str]
    def __init__(self, wanted_files: _Optional[_Mapping[str, str]] = ..., request: _Optional[_Union[EvaluateRequest, _Mapping]] = ..., optimizer: _Optional[_Union[_study_pb2.Optimizer, _Mapping]] = ..., places: _Optional[_Mapping[str, str]] = ..., shape_advice: _Optional[_Mapping[str, str]] = ..., attachment: _Optional[_Union[_tensor_pb2.Attachment, _Mapping]] = ...) -> None: ...

class RolloutHeader(_message.Message):
    __slots__ = ["frames", "members", "outputs"]
    class OutputsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _schema_pb2.TensorLayout
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_schema_pb2.TensorLayout, _Mapping]] = ...) -> None: ...
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    MEMBERS_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    frames: int
    members: int
    outputs: _containers.MessageMap[str, _schema_pb2.TensorLayout]
    def __init__(self, outputs: _Optional[_Mapping[str, _schema_pb2.TensorLayout]] = ..., frames: _Optional[int] = ..., members: _Optional[int] = ...) -> None: ...

class RolloutRequest(_message.Message):
    __slots__ = ["attachment", "changes", "expected_state_version", "keep_tape", "plain_numbers", "resume", "selection", "session_id"]
    ATTACHMENT_FIELD_NUMBER: _ClassVar[int]
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_STATE_VERSION_FIELD_NUMBER: _ClassVar[int]
    KEEP_TAPE_FIELD_NUMBER: _ClassVar[int]
    PLAIN_NUMBERS_FIELD_NUMBER: _ClassVar[int]
    RESUME_FIELD_NUMBER: _ClassVar[int]
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    attachment: _tensor_pb2.Attachment
    changes: _scene_pb2.SceneChanges
    expected_state_version: int
    keep_tape: bool
    plain_numbers: bool
    resume: bool
    selection: _scene_pb2.Selection
    session_id: str
    def __init__(self, session_id: _Optional[str] = ..., changes: _Optional[_Union[_scene_pb2.SceneChanges, _Mapping]] = ..., selection: _Optional[_Union[_scene_pb2.Selection, _Mapping]] = ..., resume: bool = ..., keep_tape: bool = ..., expected_state_version: _Optional[int] = ..., plain_numbers: bool = ..., attachment: _Optional[_Union[_tensor_pb2.Attachment, _Mapping]] = ...) -> None: ...

class RolloutResponse(_message.Message):
    __slots__ = ["attachment", "frames", "header", "summary"]
    ATTACHMENT_FIELD_NUMBER: _ClassVar[int]
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    HEADER_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    attachment: _tensor_pb2.Attachment
    frames: _containers.RepeatedCompositeFieldContainer[Frame]
    header: RolloutHeader
    summary: RolloutSummary
    def __init__(self, header: _Optional[_Union[RolloutHeader, _Mapping]] = ..., frames: _Optional[_Iterable[_Union[Frame, _Mapping]]] = ..., summary: _Optional[_Union[RolloutSummary, _Mapping]] = ..., attachment: _Optional[_Union[_tensor_pb2.Attachment, _Mapping]] = ...) -> None: ...

class RolloutSummary(_message.Message):
    __slots__ = ["member_statuses", "outputs", "report", "state_version", "tape_id"]
    class OutputsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_pb2.Tensor
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...
    MEMBER_STATUSES_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    REPORT_FIELD_NUMBER: _ClassVar[int]
    STATE_VERSION_FIELD_NUMBER: _ClassVar[int]
    TAPE_ID_FIELD_NUMBER: _ClassVar[int]
    member_statuses: _containers.RepeatedCompositeFieldContainer[_error_pb2.Status]
    outputs: _containers.MessageMap[str, _tensor_pb2.Tensor]
    report: _report_pb2.Report
    state_version: int
    tape_id: str
    def __init__(self, tape_id: _Optional[str] = ..., state_version: _Optional[int] = ..., member_statuses: _Optional[_Iterable[_Union[_error_pb2.Status, _Mapping]]] = ..., outputs: _Optional[_Mapping[str, _tensor_pb2.Tensor]] = ..., report: _Optional[_Union[_report_pb2.Report, _Mapping]] = ...) -> None: ...

class Session(_message.Message):
    __slots__ = ["address", "batch", "current_step", "device", "id", "inputs", "members", "optimizer_iteration", "settings", "simulator", "state_version", "tape_ids"]
    class InputsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _schema_pb2.TensorLayout
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_schema_pb2.TensorLayout, _Mapping]] = ...) -> None: ...
    ADDRESS_FIELD_NUMBER: _ClassVar[int]
    BATCH_FIELD_NUMBER: _ClassVar[int]
    CURRENT_STEP_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    MEMBERS_FIELD_NUMBER: _ClassVar[int]
    OPTIMIZER_ITERATION_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    SIMULATOR_FIELD_NUMBER: _ClassVar[int]
    STATE_VERSION_FIELD_NUMBER: _ClassVar[int]
    TAPE_IDS_FIELD_NUMBER: _ClassVar[int]
    address: str
    batch: _containers.RepeatedScalarFieldContainer[str]
    current_step: int
    device: str
    id: str
    inputs: _containers.MessageMap[str, _schema_pb2.TensorLayout]
    members: int
    optimizer_iteration: int
    settings: _struct_pb2.Struct
    simulator: str
    state_version: int
    tape_ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, id: _Optional[str] = ..., address: _Optional[str] = ..., simulator: _Optional[str] = ..., settings: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., inputs: _Optional[_Mapping[str, _schema_pb2.TensorLayout]] = ..., members: _Optional[int] = ..., current_step: _Optional[int] = ..., state_version: _Optional[int] = ..., tape_ids: _Optional[_Iterable[str]] = ..., device: _Optional[str] = ..., optimizer_iteration: _Optional[int] = ..., batch: _Optional[_Iterable[str]] = ...) -> None: ...

class StepBack(_message.Message):
    __slots__ = ["cotangents"]
    class CotangentsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_pb2.Tensor
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...
    COTANGENTS_FIELD_NUMBER: _ClassVar[int]
    cotangents: _containers.MessageMap[str, _tensor_pb2.Tensor]
    def __init__(self, cotangents: _Optional[_Mapping[str, _tensor_pb2.Tensor]] = ...) -> None: ...

class StepForward(_message.Message):
    __slots__ = ["inputs"]
    class InputsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_pb2.Tensor
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    inputs: _containers.MessageMap[str, _tensor_pb2.Tensor]
    def __init__(self, inputs: _Optional[_Mapping[str, _tensor_pb2.Tensor]] = ...) -> None: ...

class StepOpen(_message.Message):
    __slots__ = ["by_member", "changes", "driven", "expected_state_version", "keep_tape", "outputs", "plain_numbers", "resume", "session_id", "wrt"]
    BY_MEMBER_FIELD_NUMBER: _ClassVar[int]
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    DRIVEN_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_STATE_VERSION_FIELD_NUMBER: _ClassVar[int]
    KEEP_TAPE_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    PLAIN_NUMBERS_FIELD_NUMBER: _ClassVar[int]
    RESUME_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    WRT_FIELD_NUMBER: _ClassVar[int]
    by_member: bool
    changes: _scene_pb2.SceneChanges
    driven: _containers.RepeatedScalarFieldContainer[str]
    expected_state_version: int
    keep_tape: bool
    outputs: _containers.RepeatedCompositeFieldContainer[_scene_pb2.Output]
    plain_numbers: bool
    resume: bool
    session_id: str
    wrt: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, session_id: _Optional[str] = ..., changes: _Optional[_Union[_scene_pb2.SceneChanges, _Mapping]] = ..., outputs: _Optional[_Iterable[_Union[_scene_pb2.Output, _Mapping]]] = ..., resume: bool = ..., expected_state_version: _Optional[int] = ..., driven: _Optional[_Iterable[str]] = ..., keep_tape: bool = ..., wrt: _Optional[_Iterable[str]] = ..., by_member: bool = ..., plain_numbers: bool = ...) -> None: ...

class StepRequest(_message.Message):
    __slots__ = ["attachment", "back", "forward", "open", "stop"]
    ATTACHMENT_FIELD_NUMBER: _ClassVar[int]
    BACK_FIELD_NUMBER: _ClassVar[int]
    FORWARD_FIELD_NUMBER: _ClassVar[int]
    OPEN_FIELD_NUMBER: _ClassVar[int]
    STOP_FIELD_NUMBER: _ClassVar[int]
    attachment: _tensor_pb2.Attachment
    back: StepBack
    forward: StepForward
    open: StepOpen
    stop: StepStop
    def __init__(self, open: _Optional[_Union[StepOpen, _Mapping]] = ..., forward: _Optional[_Union[StepForward, _Mapping]] = ..., stop: _Optional[_Union[StepStop, _Mapping]] = ..., back: _Optional[_Union[StepBack, _Mapping]] = ..., attachment: _Optional[_Union[_tensor_pb2.Attachment, _Mapping]] = ...) -> None: ...

class StepResponse(_message.Message):
    __slots__ = ["attachment", "gradients", "member_statuses", "outputs", "step", "steps", "summary"]
    class GradientsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_pb2.Tensor
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...
    class OutputsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_pb2.Tensor
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...
    ATTACHMENT_FIELD_NUMBER: _ClassVar[int]
    GRADIENTS_FIELD_NUMBER: _ClassVar[int]
    MEMBER_STATUSES_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    attachment: _tensor_pb2.Attachment
    gradients: _containers.MessageMap[str, _tensor_pb2.Tensor]
    member_statuses: _containers.RepeatedCompositeFieldContainer[_error_pb2.Status]
    outputs: _containers.MessageMap[str, _tensor_pb2.Tensor]
    step: int
    steps: int
    summary: RolloutSummary
    def __init__(self, step: _Optional[int] = ..., outputs: _Optional[_Mapping[str, _tensor_pb2.Tensor]] = ..., gradients: _Optional[_Mapping[str, _tensor_pb2.Tensor]] = ..., member_statuses: _Optional[_Iterable[_Union[_error_pb2.Status, _Mapping]]] = ..., summary: _Optional[_Union[RolloutSummary, _Mapping]] = ..., steps: _Optional[int] = ..., attachment: _Optional[_Union[_tensor_pb2.Attachment, _Mapping]] = ...) -> None: ...

class StepStop(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class SweepHeader(_message.Message):
    __slots__ = ["device", "inputs", "pack", "version"]
    class InputsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_pb2.Tensor
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    PACK_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    device: str
    inputs: _containers.MessageMap[str, _tensor_pb2.Tensor]
    pack: int
    version: str
    def __init__(self, version: _Optional[str] = ..., device: _Optional[str] = ..., pack: _Optional[int] = ..., inputs: _Optional[_Mapping[str, _tensor_pb2.Tensor]] = ...) -> None: ...

class SweepOpen(_message.Message):
    __slots__ = ["columns", "optimizer", "request"]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    OPTIMIZER_FIELD_NUMBER: _ClassVar[int]
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    columns: _containers.RepeatedScalarFieldContainer[str]
    optimizer: _study_pb2.Optimizer
    request: EvaluateRequest
    def __init__(self, request: _Optional[_Union[EvaluateRequest, _Mapping]] = ..., optimizer: _Optional[_Union[_study_pb2.Optimizer, _Mapping]] = ..., columns: _Optional[_Iterable[str]] = ...) -> None: ...

class SweepRequest(_message.Message):
    __slots__ = ["attachment", "designs", "open", "plain_numbers"]
    ATTACHMENT_FIELD_NUMBER: _ClassVar[int]
    DESIGNS_FIELD_NUMBER: _ClassVar[int]
    OPEN_FIELD_NUMBER: _ClassVar[int]
    PLAIN_NUMBERS_FIELD_NUMBER: _ClassVar[int]
    attachment: _tensor_pb2.Attachment
    designs: _tensor_pb2.Tensor
    open: SweepOpen
    plain_numbers: bool
    def __init__(self, open: _Optional[_Union[SweepOpen, _Mapping]] = ..., designs: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., plain_numbers: bool = ..., attachment: _Optional[_Union[_tensor_pb2.Attachment, _Mapping]] = ...) -> None: ...

class SweepResponse(_message.Message):
    __slots__ = ["adjoint_norms", "attachment", "best_batch", "best_inputs", "designs", "gradients", "header", "outputs", "warnings"]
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
    class GradientsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_pb2.Tensor
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...
    class OutputsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_pb2.Tensor
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...
    ADJOINT_NORMS_FIELD_NUMBER: _ClassVar[int]
    ATTACHMENT_FIELD_NUMBER: _ClassVar[int]
    BEST_BATCH_FIELD_NUMBER: _ClassVar[int]
    BEST_INPUTS_FIELD_NUMBER: _ClassVar[int]
    DESIGNS_FIELD_NUMBER: _ClassVar[int]
    GRADIENTS_FIELD_NUMBER: _ClassVar[int]
    HEADER_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    adjoint_norms: _tensor_pb2.Tensor
    attachment: _tensor_pb2.Attachment
    best_batch: _containers.MessageMap[str, _tensor_pb2.Tensor]
    best_inputs: _containers.MessageMap[str, _tensor_pb2.Tensor]
    designs: _containers.RepeatedCompositeFieldContainer[DesignResult]
    gradients: _containers.MessageMap[str, _tensor_pb2.Tensor]
    header: SweepHeader
    outputs: _containers.MessageMap[str, _tensor_pb2.Tensor]
    warnings: _containers.RepeatedCompositeFieldContainer[_report_pb2.Warning]
    def __init__(self, header: _Optional[_Union[SweepHeader, _Mapping]] = ..., designs: _Optional[_Iterable[_Union[DesignResult, _Mapping]]] = ..., outputs: _Optional[_Mapping[str, _tensor_pb2.Tensor]] = ..., gradients: _Optional[_Mapping[str, _tensor_pb2.Tensor]] = ..., adjoint_norms: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., best_inputs: _Optional[_Mapping[str, _tensor_pb2.Tensor]] = ..., best_batch: _Optional[_Mapping[str, _tensor_pb2.Tensor]] = ..., warnings: _Optional[_Iterable[_Union[_report_pb2.Warning, _Mapping]]] = ..., attachment: _Optional[_Union[_tensor_pb2.Attachment, _Mapping]] = ...) -> None: ...

class UpdateSessionRequest(_message.Message):
    __slots__ = ["attachment", "changes", "expected_state_version", "reset_state", "session_id"]
    ATTACHMENT_FIELD_NUMBER: _ClassVar[int]
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_STATE_VERSION_FIELD_NUMBER: _ClassVar[int]
    RESET_STATE_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    attachment: _tensor_pb2.Attachment
    changes: _scene_pb2.SceneChanges
    expected_state_version: int
    reset_state: bool
    session_id: str
    def __init__(self, session_id: _Optional[str] = ..., changes: _Optional[_Union[_scene_pb2.SceneChanges, _Mapping]] = ..., reset_state: bool = ..., expected_state_version: _Optional[int] = ..., attachment: _Optional[_Union[_tensor_pb2.Attachment, _Mapping]] = ...) -> None: ...

class UpdateSessionResponse(_message.Message):
    __slots__ = ["session"]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    session: Session
    def __init__(self, session: _Optional[_Union[Session, _Mapping]] = ...) -> None: ...

class VjpRequest(_message.Message):
    __slots__ = ["adjoint_norms", "attachment", "by_member", "cotangents", "delete_tape", "directions", "plain_numbers", "session_id", "tape_id", "truncate", "wrt"]
    class CotangentsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_pb2.Tensor
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...
    ADJOINT_NORMS_FIELD_NUMBER: _ClassVar[int]
    ATTACHMENT_FIELD_NUMBER: _ClassVar[int]
    BY_MEMBER_FIELD_NUMBER: _ClassVar[int]
    COTANGENTS_FIELD_NUMBER: _ClassVar[int]
    DELETE_TAPE_FIELD_NUMBER: _ClassVar[int]
    DIRECTIONS_FIELD_NUMBER: _ClassVar[int]
    PLAIN_NUMBERS_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    TAPE_ID_FIELD_NUMBER: _ClassVar[int]
    TRUNCATE_FIELD_NUMBER: _ClassVar[int]
    WRT_FIELD_NUMBER: _ClassVar[int]
    adjoint_norms: bool
    attachment: _tensor_pb2.Attachment
    by_member: bool
    cotangents: _containers.MessageMap[str, _tensor_pb2.Tensor]
    delete_tape: bool
    directions: int
    plain_numbers: bool
    session_id: str
    tape_id: str
    truncate: int
    wrt: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, session_id: _Optional[str] = ..., tape_id: _Optional[str] = ..., cotangents: _Optional[_Mapping[str, _tensor_pb2.Tensor]] = ..., wrt: _Optional[_Iterable[str]] = ..., by_member: bool = ..., adjoint_norms: bool = ..., truncate: _Optional[int] = ..., directions: _Optional[int] = ..., delete_tape: bool = ..., plain_numbers: bool = ..., attachment: _Optional[_Union[_tensor_pb2.Attachment, _Mapping]] = ...) -> None: ...

class VjpResponse(_message.Message):
    __slots__ = ["adjoint_norms", "attachment", "gradients", "member_statuses"]
    class GradientsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_pb2.Tensor
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...
    ADJOINT_NORMS_FIELD_NUMBER: _ClassVar[int]
    ATTACHMENT_FIELD_NUMBER: _ClassVar[int]
    GRADIENTS_FIELD_NUMBER: _ClassVar[int]
    MEMBER_STATUSES_FIELD_NUMBER: _ClassVar[int]
    adjoint_norms: _tensor_pb2.Tensor
    attachment: _tensor_pb2.Attachment
    gradients: _containers.MessageMap[str, _tensor_pb2.Tensor]
    member_statuses: _containers.RepeatedCompositeFieldContainer[_error_pb2.Status]
    def __init__(self, gradients: _Optional[_Mapping[str, _tensor_pb2.Tensor]] = ..., member_statuses: _Optional[_Iterable[_Union[_error_pb2.Status, _Mapping]]] = ..., adjoint_norms: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., attachment: _Optional[_Union[_tensor_pb2.Attachment, _Mapping]] = ...) -> None: ...

class JacobianMode(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

"""Moves a session's snapshot from and to a server."""

from pullback._wire.connection import Connection
from pullback._wire.tensors import Request
from pullback.v1 import service_pb2

_CHUNK_BYTES = 1 << 20


def export_session(connection: Connection, session_id: str, timeout: float | None = None) -> bytes:
    request = Request(service_pb2.ExportSessionRequest(session_id=session_id))
    responses = connection.stream(request, service_pb2.ExportSessionResponse, timeout)
    return b"".join(response.message.chunk for response in responses)


def import_session(connection: Connection, data: bytes, timeout: float | None = None) -> service_pb2.Session:
    requests = (
        service_pb2.ImportSessionRequest(chunk=data[start : start + _CHUNK_BYTES]).SerializeToString()
        for start in range(0, max(len(data), 1), _CHUNK_BYTES)
    )
    (response,) = connection.converse(requests, service_pb2.ImportSessionResponse, timeout)
    return response.message.session

"""The calls that need no session."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

import grpc
from numpy.typing import ArrayLike

from pullback._api.session import Session
from pullback._base.errors import DeadlineExceededError, Error, UnavailableError, invalid
from pullback._base.optimizer_state import Optimization
from pullback._base.report import warn
from pullback._base.results import Evaluation, Jacobians
from pullback._base.types import FilePath, Frames, Objective, Options, Outputs, SceneLike, Tensors
from pullback._calls.check import GradientCheck, read_check
from pullback._calls.defaults import Defaults, read_scene
from pullback._calls.evaluation import fill_evaluation, run_evaluation
from pullback._calls.history import Recipe, Snapshot
from pullback._calls.jacobian import Mode, fill_jacobian, run_jacobian
from pullback._calls.optimization import run_optimization
from pullback._calls.reader import Reader
from pullback._calls.recovery import Handle
from pullback._calls.snapshots import export_session, import_session
from pullback._calls.sweep import Sweep, put_designs, run_sweep
from pullback._wire.access import Access, read_access, refuse_plaintext_token, with_advice
from pullback._wire.connection import Connection
from pullback._wire.encoding import fill
from pullback._wire.tensors import Request
from pullback.v1 import schema_pb2, service_pb2

_PAUSE_SECONDS = 0.05


def connect(
    address: str,
    *,
    timeout: float = 5.0,
    recovery_timeout: float = 60.0,
    token: str | None = None,
    tls: bool = False,
    tls_ca: FilePath | None = None,
    tls_cert: FilePath | None = None,
    tls_key: FilePath | None = None,
    allow_plaintext_token: bool = False,
    device: Literal["auto", "cpu", "cuda"] = "auto",
) -> Client:
    """Connects to the server at `HOST:PORT` or `unix:PATH`.

    Args:
        timeout: Raises UNAVAILABLE unless the server answers in this many seconds.
        recovery_timeout: If it goes away later, `optimize`, `pullback.torch` and `pullback.jax` wait
            this many seconds for it.
        token: A bearer token; by default `$PULLBACK_TOKEN`.
        tls: Uses TLS, and trusts the public authorities. Each of the files below implies it.
        tls_ca: The PEM file of the authorities to trust instead; by default `$PULLBACK_TLS_CA`.
        tls_cert: That of this client's certificate, for mutual TLS; by default `$PULLBACK_TLS_CERT`.
        tls_key: That of its key; by default `$PULLBACK_TLS_KEY`.
        allow_plaintext_token: Lets the token go beyond this machine with no TLS, which is otherwise an error.
        device: Where its calls run. By default a server with a GPU keeps small scenes on its CPU.
    """
    if device not in ("auto", "cpu", "cuda"):
        raise invalid("device", device, "must be auto, cpu or cuda")
    access = read_access(token, tls, tls_ca, tls_cert, tls_key)
    if not allow_plaintext_token:
        refuse_plaintext_token(address, access)
    connection = Connection(address, access, recovery_timeout, device)
    try:
        _await_server(connection, timeout, access)
    except BaseException:
        connection.close()
        raise
    return Client(connection)


def _await_server(connection: Connection, timeout: float, access: Access) -> None:
    """One that refuses the connection may still be starting."""
    deadline = time.monotonic() + timeout
    message = f"cannot reach a Pullback server at {connection.address}: no answer in {timeout:g} seconds"
    while (left := deadline - time.monotonic()) > 0:
        try:
            connection.call(
                Request(service_pb2.GetServerInfoRequest()), service_pb2.GetServerInfoResponse, left
            )
            return
        except UnavailableError as error:
            # Of a name's several addresses, one that refuses says the least.
            if with_advice(message, access) == message:
                message = str(error)
            time.sleep(_PAUSE_SECONDS)
        except DeadlineExceededError:
            break
    raise Error(with_advice(message, access), code=grpc.StatusCode.UNAVAILABLE)


class Client:
    """What `connect` gives. Threads may share it.

    A `scene` is a scene file's path, or a dict with the same keys. An argument that has the name of one of
    those keys takes the same forms, and has the scene's value by default.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._reader = Reader(connection)

    def info(self) -> service_pb2.GetServerInfoResponse:
        """The server's version, devices and limits."""
        request = Request(service_pb2.GetServerInfoRequest())
        return self._connection.call(request, service_pb2.GetServerInfoResponse).message

    def simulators(self) -> list[schema_pb2.Simulator]:
        """The schema of each simulator, in the order of their names."""
        request = Request(service_pb2.ListSimulatorsRequest())
        return list(self._connection.call(request, service_pb2.ListSimulatorsResponse).message.simulators)

    def describe(self, simulator: str, model: Options | None = None) -> schema_pb2.Simulator:
        """One simulator's settings, inputs and outputs. A scene's `model` is checked, and adds its own."""
        request = Request(service_pb2.DescribeSimulatorRequest(name=simulator))
        if model is not None:
            read = self._reader.prepare({"simulator": simulator, "model": model}, None, partial=True)
            request.message.model.CopyFrom(read().message.request.scene.model)
        return self._connection.call(request, service_pb2.DescribeSimulatorResponse).message.simulator

    def sessions(self) -> list[service_pb2.Session]:
        """The `Session.info` of each of this user's sessions, whichever client made it."""
        self._connection.finish_releases()
        request = Request(service_pb2.ListSessionsRequest())
        return list(self._connection.call(request, service_pb2.ListSessionsResponse).message.sessions)

    def session(self, scene: SceneLike, *, keep: bool = False) -> Session:
        """Makes a scene resident on the server.

        With `keep` the session outlives this client and this process, until its own `close` or its expiry.
        """
        request = Request(service_pb2.CreateSessionRequest())
        defaults = self._put_scene(request, scene)
        response = self._connection.call(request, service_pb2.CreateSessionResponse)
        recipe = Recipe(request.whole())
        return Session(Handle(self._connection, response.message.session.id, recipe, keep), defaults)

    def attach(self, session_id: str, scene: SceneLike | None = None) -> Session:
        """Takes up a session that is on the server, and keeps it. `scene` only gives the calls' defaults."""
        defaults = self._defaults_of(scene)
        request = Request(service_pb2.GetSessionRequest())
        fill(request, request.message, session_id=session_id)
        info = self._connection.call(request, service_pb2.GetSessionResponse).message.session
        return self._adopt(info, export_session(self._connection, session_id), defaults, keep=True)

    def import_session(
        self,
        snapshot: bytes | FilePath,
        scene: SceneLike | None = None,
        *,
        keep: bool = False,
        timeout: float | None = None,
    ) -> Session:
        """Makes a new session from what `Session.export` gave or saved. `scene` is as in `attach`."""
        defaults = self._defaults_of(scene)
        try:
            data = snapshot if isinstance(snapshot, bytes) else Path(snapshot).read_bytes()
        except OSError as error:
            raise invalid(
                "snapshot", str(snapshot), f"must be a file that can be read ({error.strerror})"
            ) from None
        return self._adopt(import_session(self._connection, data, timeout), data, defaults, keep)

    def estimate(
        self, scene: SceneLike, *, outputs: Outputs | None = None, frames: Frames | None = None
    ) -> service_pb2.EstimateResponse:
        """Checks a scene and gives its shapes and memory, without running it."""
        request = Request(service_pb2.EstimateRequest())
        self._put_scene(request, scene).fill_selection(request, outputs, frames)
        return self._connection.call(request, service_pb2.EstimateResponse).message

    def evaluate(
        self,
        scene: SceneLike,
        *,
        outputs: Outputs | None = None,
        frames: Frames | None = None,
        cotangents: Tensors | None = None,
        objective: Objective | None = None,
        wrt: Iterable[str] | None = None,
        by_member: bool | None = None,
        adjoint_norms: bool | None = None,
        truncate: int | None = None,
        batch_mean: bool | None = None,
        allow_failures: bool = False,
        timeout: float | None = None,
    ) -> Evaluation:
        """Runs a scene and its VJP in one call that leaves nothing on the server.

        An `objective` stands in for `cotangents`, and with `batch_mean` it takes the mean over members, not
        their sum. With one, `outputs=[]` leaves the outputs out. The other arguments are those of
        `Session.rollout` and `Run.vjp`.
        """
        request = Request(service_pb2.EvaluateRequest(), timeout)
        fill_evaluation(
            request,
            self._put_scene(request, scene),
            outputs=outputs,
            frames=frames,
            cotangents=cotangents,
            objective=objective,
            wrt=wrt,
            by_member=by_member,
            adjoint_norms=adjoint_norms,
            truncate=truncate,
            batch_mean=batch_mean,
        )
        return run_evaluation(self._connection, request, allow_failures, timeout)

    def jacobian(
        self,
        scene: SceneLike,
        *,
        wrt: Iterable[str] | None = None,
        outputs: Outputs | None = None,
        frames: Frames | None = None,
        mode: Mode | None = None,
        allow_failures: bool = False,
        timeout: float | None = None,
    ) -> Jacobians:
        """Runs a scene, and gives the derivative of each number in its outputs by each in `wrt`, in one call.

        `mode` is `forward`, a JVP for each number in the inputs, or `reverse`, a VJP for each in the outputs.
        By default it is whichever takes fewer.
        """
        request = Request(service_pb2.JacobianRequest(), timeout)
        defaults = self._put_scene(request, scene)
        defaults.fill_selection(request, outputs, frames)
        fill_jacobian(request, defaults, wrt, mode)
        return run_jacobian(self._connection, request, allow_failures, timeout)

    def optimize(
        self,
        scene: SceneLike,
        *,
        objective: Objective | None = None,
        optimizer: Options | None = None,
        truncate: int | None = None,
        batch_mean: bool | None = None,
        on_progress: Callable[[Optimization], object] | None = None,
        progress: bool = False,
        timeout: float | None = None,
    ) -> Optimization:
        """Minimises an objective on the server, and at the end issues the best iteration's warnings.

        Args:
            scene: Its inputs are the starting point.
            objective: The loss's terms, or one expression.
            optimizer: Keys to replace in the scene's `optimizer`.
            truncate: As in `Run.vjp`.
            batch_mean: The objective takes the mean over the members of a batch, not their sum.
            on_progress: Called at the start and after each update. If it raises, the call is cancelled.
            progress: Shows a progress bar with the loss.
            timeout: Seconds after which the call is cancelled.
        """
        request = Request(service_pb2.OptimizeRequest(), timeout)
        defaults = self._put_scene(request, scene)
        defaults.fill(request, objective=objective, truncate=truncate, batch_mean=batch_mean)
        defaults.fill_optimizer(request, optimizer)
        optimization = run_optimization(self._connection, request, on_progress, progress, timeout)
        warn(optimization.best_report)
        return optimization

    def sweep(
        self,
        scene: SceneLike,
        designs: Mapping[str, ArrayLike],
        *,
        outputs: Outputs | None = None,
        frames: Frames | None = None,
        cotangents: Tensors | None = None,
        objective: Objective | None = None,
        wrt: Iterable[str] | None = None,
        optimizer: Options | None = None,
        timeout: float | None = None,
    ) -> Sweep:
        """Evaluates many designs of a scene. One that fails gets its own error, and the others go on.

        Args:
            designs: A dict or a DataFrame with a value for each design, by a column such as `x[0][1]`.
            optimizer: If given, each design is first optimised. It overrides the scene's key by key, so `{}`
                takes that as it is.
        """
        request = Request(service_pb2.SweepRequest(), timeout)
        task = request.message.open.request
        defaults = read_scene(self._reader, scene, timeout)
        defaults.put_scene(request, task)
        defaults.fill(request, task.selection, outputs=outputs, frames=frames)
        defaults.fill_loss(request, cotangents, objective, wrt, task)
        defaults.fill(request, task, by_member=None, truncate=None, batch_mean=None)
        if optimizer is not None:
            defaults.fill_optimizer(request, optimizer, request.message.open)
        put_designs(request, designs)
        return run_sweep(self._connection, request)

    def check_gradient(
        self,
        scene: SceneLike,
        *,
        outputs: Outputs | None = None,
        frames: Frames | None = None,
        cotangents: Tensors | None = None,
        objective: Objective | None = None,
        wrt: Iterable[str] | None = None,
        tolerance: float | None = None,
        seed: int = 0,
        timeout: float | None = None,
    ) -> GradientCheck:
        """Compares the VJP with the JVP and with finite differences, in float64. See the result's `passed`.

        Each input in `wrt`, or every real one, is checked along a random direction that `seed` selects. With
        neither cotangents nor an objective, the cotangents are random too. `tolerance` is the relative
        error that passes.
        """
        request = Request(service_pb2.CheckGradientRequest(), timeout)
        defaults = self._put_scene(request, scene)
        defaults.fill_selection(request, outputs, frames)
        defaults.fill_check(request, cotangents, objective, wrt)
        fill(request, request.message, tolerance=tolerance, seed=seed)
        check = read_check(self._connection.call(request, service_pb2.CheckGradientResponse, timeout).message)
        warn(check.report)
        return check

    def close(self) -> None:
        """Frees the sessions that this client made and does not keep, and disconnects."""
        self._connection.close()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<pullback.Client {self._connection.address}>"

    def _adopt(self, info: service_pb2.Session, data: bytes, defaults: Defaults, keep: bool) -> Session:
        recipe = Recipe(Snapshot(data, frozenset(info.batch)))
        return Session(Handle(self._connection, info.id, recipe, keep), defaults)

    def _defaults_of(self, scene: SceneLike | None) -> Defaults:
        return Defaults(self._reader) if scene is None else read_scene(self._reader, scene, None)

    def _put_scene(self, request: Request[Any], scene: SceneLike) -> Defaults:
        defaults = read_scene(self._reader, scene, request.timeout)
        defaults.put_scene(request, request.message)
        return defaults

"""Who reaches what: TLS, certificates, tokens, and one user's things from another."""

import os
import subprocess

import grpc
import pullback
import pytest
from pullback.v1 import service_pb2, service_pb2_grpc
from support import STEPS, assert_close, eventually, fails, free_particle, position, serving
from team import TOKENS, certified, events, is_serving, tls_flags

Code = grpc.StatusCode
SERVICE = service_pb2.DESCRIPTOR.services_by_name["PullbackService"]
PATHS = [f"/{SERVICE.full_name}/{method.name}" for method in SERVICE.methods]
PATHS.append("/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo")


@pytest.fixture(scope="module")
def with_tokens(binary, keys):
    with serving(binary, "--token-file", keys / "tokens", *tls_flags(keys)) as (_, server):
        yield server


@pytest.fixture(scope="module")
def with_certificates(binary, keys):
    with serving(binary, "--tls-client-ca", keys / "ca.pem", *tls_flags(keys)) as (_, server):
        yield server


def secure_channel(server, keys, name=None):
    pair = [(keys / f"{name}.{kind}").read_bytes() for kind in ("key", "pem")] if name else []
    return grpc.secure_channel(
        server.address, grpc.ssl_channel_credentials((keys / "ca.pem").read_bytes(), *pair)
    )


def codes_of_all_calls(channel, metadata=()):
    codes = set()
    for path in PATHS:
        with pytest.raises(grpc.RpcError) as caught:
            # To reflection, this asks for the list of services.
            next(channel.stream_stream(path)(iter([b":\x00"]), metadata=metadata, timeout=60))
        codes.add(caught.value.code())
    return codes


@pytest.mark.parametrize(
    "header",
    [None, "", "Bearer ", "Bearer wrong-0123456789abcdef", f"Bearer {TOKENS['ada'][:-1]}", TOKENS["ada"]],
)
def test_a_missing_or_wrong_token_reaches_only_the_health_check(with_tokens, keys, header):
    with secure_channel(with_tokens, keys) as channel:
        assert is_serving(channel)
        metadata = () if header is None else [("authorization", header)]
        assert codes_of_all_calls(channel, metadata) == {Code.UNAUTHENTICATED}


def test_no_certificate_reaches_only_the_health_check(with_certificates, keys):
    with secure_channel(with_certificates, keys) as channel:
        assert is_serving(channel)
        assert codes_of_all_calls(channel) == {Code.UNAUTHENTICATED}


def test_an_untrusted_certificate_and_plain_text_reach_nothing(with_certificates, keys):
    with secure_channel(with_certificates, keys, "eve") as channel:
        assert codes_of_all_calls(channel) == {Code.UNAVAILABLE}
    with grpc.insecure_channel(with_certificates.address) as channel:
        assert codes_of_all_calls(channel) == {Code.UNAVAILABLE}


def test_connect_says_what_is_wrong(with_tokens, keys, monkeypatch):
    address, ca = with_tokens.address, keys / "ca.pem"
    with pytest.raises(pullback.UnauthenticatedError, match="needs a bearer token"):
        pullback.connect(address, tls_ca=ca)
    with fails(Code.UNAVAILABLE, "if it serves TLS"):
        pullback.connect(address, timeout=2)
    with fails(Code.UNAVAILABLE, "not from the authority"):
        pullback.connect(address, tls_ca=keys / "other.pem", timeout=2)
    for field, arguments in {
        "tls_ca": {"tls_ca": keys / "tokens"},
        "tls_cert": {"tls_cert": keys / "missing", "tls_key": keys / "ada.key"},
        "tls_key": {"tls_cert": keys / "ada.pem", "tls_key": keys / "bob.key"},
        "token": {"token": "two words"},
    }.items():
        with fails() as caught:
            pullback.connect(address, **arguments)
        assert caught.value.field == field
    monkeypatch.setenv("PULLBACK_TOKEN", TOKENS["bob"] + "\n")
    monkeypatch.setenv("PULLBACK_TLS_CA", str(ca))
    with pullback.connect(address) as client:
        assert client.info().user == "bob"


@pytest.mark.parametrize("kind", ["with_tokens", "with_certificates"])
def test_a_user_cannot_see_or_use_the_sessions_and_tapes_of_another(request, keys, kind):
    server = request.getfixturevalue(kind)
    with (
        pullback.connect(server.address, token=TOKENS["ada"], **certified(keys, "ada")) as ada,
        pullback.connect(server.address, token=TOKENS["bob"], **certified(keys, "bob")) as bob,
        secure_channel(server, keys, "bob") as channel,
    ):
        assert (ada.info().user, bob.info().user) == ("ada", "bob")
        hers, his = ada.session(free_particle()), bob.session(free_particle())
        run = hers.rollout(keep_tape=True)
        before = hers.info()
        assert [session.id for session in bob.sessions()] == [his.id]
        assert len(hers.id) == len(before.tape_ids[0]) == 32

        def refusal(method, session_id):
            message = getattr(service_pb2, method.input_type.name)()
            (message.open if method.name == "Step" else message).session_id = session_id
            if "tape_id" in method.input_type.fields_by_name:
                message.tape_id = before.tape_ids[0]
            call = channel.stream_stream(f"/{SERVICE.full_name}/{method.name}")
            with pytest.raises(grpc.RpcError) as caught:
                list(
                    call(
                        iter([message.SerializeToString()]),
                        metadata=[("authorization", f"Bearer {TOKENS['bob']}")],
                    )
                )
            assert caught.value.code() == Code.NOT_FOUND, method.name
            return caught.value.details().replace(session_id, "ID")

        methods = [
            m for m in SERVICE.methods if "session_id" in m.input_type.fields_by_name or m.name == "Step"
        ]
        assert len(methods) == 14
        for method in methods:
            assert refusal(method, hers.id) == refusal(method, "0" * 32)
            if "tape_id" in method.input_type.fields_by_name:
                assert "names no tape" in refusal(method, his.id)
        assert hers.info() == before
        assert_close(run.outputs["x"], [[position(STEPS)]])
        assert run.vjp({"x": [[[1, 0]]]}, wrt=["v"])["v"][0] == pytest.approx(0.1)


def test_tokens_change_without_a_restart_and_never_reach_the_log(binary, tmp_path):
    file, log = tmp_path / "tokens", tmp_path / "log"
    file.write_bytes(f"\ufeff# The team\r\nada\t{TOKENS['ada']}  # Her laptop\r\n".encode())
    with serving(binary, "--token-file", file, log=log) as (_, server):
        ada = pullback.connect(server.address, token=TOKENS["ada"])
        file.write_text("bob short\n")
        assert eventually(lambda: events(log, "tokens_unchanged"))
        assert ada.info().user == "ada"
        file.write_text(f"bob {TOKENS['bob']}\n")
        assert eventually(lambda: events(log, "tokens_reloaded"))
        with fails(Code.UNAUTHENTICATED):
            ada.info()
        ada.close()
        with grpc.insecure_channel(server.address) as channel:
            info = service_pb2_grpc.PullbackServiceStub(channel).GetServerInfo(
                service_pb2.GetServerInfoRequest(), metadata=[("authorization", f"bearer {TOKENS['bob']}")]
            )
        assert info.user == "bob"
    assert "0123456789abcdef" not in log.read_text()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--listen 0.0.0.0:0", "--allow-unauthenticated"),
        ("--listen [::]:0 --tls-cert server.pem --tls-key server.key", "--allow-unauthenticated"),
        ("--tls-cert server.pem", "--tls-key"),
        ("--tls-client-ca ca.pem", "--tls-cert"),
        ("--tls-cert server.key --tls-key server.key", "--tls-cert: server.key: holds no certificate"),
        ("--tls-cert server.pem --tls-key ada.key", "is not the key"),
        ("--token-file missing", "--token-file: missing: No such file"),
        ("--token-file server.key", "server.key:1: "),
        ("--state-dir ca.pem", "--state-dir: ca.pem"),
    ],
)
def test_a_server_that_would_be_open_or_broken_does_not_start(binary, keys, flags, words):
    listen = [] if "--listen" in flags else ["--listen", "127.0.0.1:0"]
    done = subprocess.run(
        [binary, "serve", *listen, *flags.split()], cwd=keys, capture_output=True, text=True, timeout=60
    )
    assert (done.returncode, done.stdout) == (1, "")
    assert words in done.stderr


def test_mistakes_with_tls_get_advice(binary, server, with_certificates, keys, tmp_path):
    def complaint(address, *flags):
        command = [binary, "sessions", "--server", address, *flags]
        return subprocess.run(command, cwd=keys, capture_output=True, text=True, timeout=60).stderr

    address = with_certificates.address
    assert "serves no TLS" in complaint(server.address, "--tls-ca=ca.pem")
    assert "not from the authority" in complaint(address, "--tls-ca=other.pem")
    assert "bob.key the key of ada.pem" in complaint(address, "--tls-cert=ada.pem", "--tls-key=bob.key")
    with fails(Code.UNAVAILABLE, "serves no TLS"):
        pullback.connect(server.address, tls_ca=keys / "ca.pem", timeout=2)
    for name, path in certified(keys, "ada").items():
        (tmp_path / name).write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    with pullback.connect(address, **{name: tmp_path / name for name in certified(keys, "ada")}) as client:
        assert client.info().user == "ada"


def test_an_expired_certificate_is_logged(binary, keys, tmp_path):
    command = ["openssl", "x509", "-in", keys / "server.pem", "-key", keys / "server.key", "-days", "0"]
    (tmp_path / "old.pem").write_bytes(subprocess.check_output(command))
    with serving(
        binary, "--tls-cert", tmp_path / "old.pem", "--tls-key", keys / "server.key", log=tmp_path / "log"
    ):
        assert eventually(lambda: events(tmp_path / "log", "certificate_expired"))


def test_a_token_leaves_the_machine_in_clear_text_only_if_that_is_allowed(with_plain_tokens, cli):
    # This name reaches the loopback server, but a client cannot know that.
    elsewhere = "ipv4:" + with_plain_tokens.address
    token = TOKENS["ada"]
    with fails(match="allow_plaintext_token"):
        pullback.connect(elsewhere, token=token)
    with pullback.connect(elsewhere, token=token, allow_plaintext_token=True) as client:
        assert client.sessions() == []
    command, environment = ["sessions", "--server", elsewhere], {**os.environ, "PULLBACK_TOKEN": token}
    assert "--allow-plaintext-token" in cli.refusal(*command, env=environment)
    cli.run(*command, "--allow-plaintext-token", env=environment)


@pytest.fixture
def with_plain_tokens(binary, tmp_path):
    (tmp_path / "tokens").write_text(f"ada {TOKENS['ada']}\n")
    with serving(binary, "--token-file", tmp_path / "tokens") as (_, server):
        yield server

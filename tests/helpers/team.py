"""Certificates, tokens and other things for the tests of a shared server."""

import json
import subprocess
from pathlib import Path

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

TOKENS = {"ada": "ada-0123456789abcdef", "bob": "bob-0123456789abcdef"}


def certify(folder, name, authority=None):
    """Writes NAME.pem and NAME.key. With no authority it is one."""
    command = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2 -subj /CN={name}"
    command += f" -keyout {name}.key -out {name}.pem"
    if authority:
        command += f" -CA {authority}.pem -CAkey {authority}.key -addext basicConstraints=CA:false"
        command += " -addext subjectAltName=DNS:localhost,IP:127.0.0.1"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)


def make_keys(folder):
    """The team's authority `ca`, with `server`, `ada` and `bob`; `eve` from another; and `tokens`."""
    for authority, names in (("ca", ("server", "ada", "bob")), ("other", ("eve",))):
        certify(folder, authority)
        for name in names:
            certify(folder, name, authority)
    (folder / "tokens").write_text("".join(f"{user} {token}\n" for user, token in TOKENS.items()))
    return folder


def tls_flags(keys):
    return "--tls-cert", keys / "server.pem", "--tls-key", keys / "server.key"


def certified(keys, name):
    """Arguments of `connect`."""
    return {"tls_ca": keys / "ca.pem", "tls_cert": keys / f"{name}.pem", "tls_key": keys / f"{name}.key"}


def is_serving(channel: grpc.Channel):
    reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), timeout=60)
    return reply.status == health_pb2.HealthCheckResponse.SERVING


def events(log, name):
    lines = log.read_text().splitlines(keepends=True)
    entries = [json.loads(line) for line in lines if line.startswith("{") and line.endswith("\n")]
    return [entry for entry in entries if entry["event"] == name]


def peak_bytes(process):
    return int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) << 10

"""A real etcd, API server and controller manager on loopback."""

import json
import secrets
import socket
import ssl
import subprocess
import time
import urllib.request
from contextlib import ExitStack, contextmanager, suppress

from support import ROOT

TOOLS = ROOT / "build/kubernetes/bin"
NAMESPACE = "pullback"


def free_ports(count):
    with ExitStack() as stack:
        return [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


class Cluster:
    def __init__(self, folder, port):
        self.folder, self._url, self._token = folder, f"https://127.0.0.1:{port}", secrets.token_hex(16)
        (folder / "tokens.csv").write_text(f"{self._token},admin,admin,system:masters\n")
        server = {"server": self._url, "certificate-authority": str(folder / "apiserver.crt")}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"token": self._token}}],
            "contexts": [
                {"name": "test", "context": {"cluster": "test", "user": "test", "namespace": NAMESPACE}}
            ],
            "current-context": "test",
        }
        self.config = folder / "kubeconfig"
        self.config.write_text(json.dumps(config))

    def kubectl(self, *words, text=None, check=True):
        command = [
            TOOLS / "kubectl",
            "--kubeconfig",
            self.config,
            "--cache-dir",
            self.folder / "cache",
            *words,
        ]
        done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0 or not check, done.stderr
        return done

    def call(self, path, patch=None):
        trust = urllib.request.HTTPSHandler(
            context=ssl.create_default_context(cafile=self.folder / "apiserver.crt")
        )
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/merge-patch+json"}
        request = urllib.request.Request(
            self._url + path,
            patch and json.dumps(patch).encode(),
            headers,
            method="PATCH" if patch else "GET",
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({}), trust).open(
            request, timeout=60
        ) as response:
            return json.load(response)

    def await_path(self, path):
        end = time.monotonic() + 180
        while time.monotonic() < end:
            with suppress(OSError):
                return self.call(path)
            time.sleep(0.2)
        raise AssertionError(
            f"{path} never came:\n" + "".join(log.read_text()[-2000:] for log in self.folder.glob("*.log"))
        )


@contextmanager
def control_plane(folder):
    """With the restricted namespace of the manifests."""
    store, peer, port = free_ports(3)
    cluster, key = Cluster(folder, port), folder / "accounts.key"
    subprocess.run(["openssl", "genrsa", "-out", key, "2048"], check=True, capture_output=True)
    with ExitStack() as stack:

        def start(program, **flags):
            log = stack.enter_context(open(folder / f"{program}.log", "w"))
            words = [f"--{flag.replace('_', '-')}={value}" for flag, value in flags.items()]
            process = stack.enter_context(subprocess.Popen([TOOLS / program, *words], stdout=log, stderr=log))
            stack.callback(process.kill)

        store_url, peer_url = f"http://127.0.0.1:{store}", f"http://127.0.0.1:{peer}"
        start(
            "etcd",
            data_dir=folder / "etcd",
            listen_client_urls=store_url,
            advertise_client_urls=store_url,
            listen_peer_urls=peer_url,
            initial_advertise_peer_urls=peer_url,
            initial_cluster=f"default={peer_url}",
            unsafe_no_fsync="true",
        )
        start(
            "kube-apiserver",
            etcd_servers=store_url,
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            secure_port=port,
            cert_dir=folder,
            endpoint_reconciler_type="none",
            token_auth_file=folder / "tokens.csv",
            authorization_mode="RBAC",
            service_account_key_file=key,
            service_account_signing_key_file=key,
            service_account_issuer="test",
            service_cluster_ip_range="10.0.0.0/24",
        )
        cluster.await_path("/api/v1/namespaces/default")
        start(
            "kube-controller-manager",
            kubeconfig=cluster.config,
            controllers="job,serviceaccount",
            leader_elect="false",
            secure_port=0,
        )
        cluster.kubectl("apply", "-f", ROOT / "deploy/kubernetes/base/namespace.yaml")
        cluster.await_path(f"/api/v1/namespaces/{NAMESPACE}/serviceaccounts/default")
        yield cluster

"""Metrics, logs, and the alerts and the dashboard that read them."""

import json
import re
import subprocess

import grpc
import pullback
import pytest
import yaml
from pullback.v1 import service_pb2, service_pb2_grpc
from support import ROOT, STEPS, eventually, fails, free_particle, serving
from team import TOKENS, events

FOLDER = ROOT / "deploy/monitoring"
PANELS = json.loads((FOLDER / "dashboard.json").read_text())["panels"]


def promtool(*arguments, **options):
    done = subprocess.run(
        [ROOT / "build/tools/bin/promtool", *arguments],
        cwd=FOLDER,
        capture_output=True,
        text=True,
        timeout=120,
        **options,
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module")
def used(binary, keys, tmp_path_factory):
    """A server that has done a little of everything, and its log."""
    folder = tmp_path_factory.mktemp("monitoring")
    flags = "--token-file", keys / "tokens", "--state-dir", folder / "state"
    with (
        serving(binary, *flags, log=folder / "log") as (_, server),
        pullback.connect(server.address, token=TOKENS["ada"]) as client,
    ):
        run = client.session(free_particle()).rollout(batch={"v": [[1, 0]] * 3}, keep_tape=True)
        run.vjp({"x": [[[[1, 0]]]] * 3}, wrt=["gravity"])
        yield server, client, folder / "log"


def test_the_metrics_count_what_was_done_and_promtool_accepts_them(used):
    server, _, _ = used
    promtool("check", "metrics", input=server.metrics())
    assert (server.gauge("pullback_sessions"), server.gauge("pullback_tapes")) == (1, 1)
    assert 0 < server.gauge("pullback_tape_bytes") < server.gauge("pullback_device_memory_bytes")
    assert re.search(
        rf'^pullback_steps_total{{device="[^"]+",simulator="mpm"}} {2 * 3 * STEPS}$', server.metrics(), re.M
    )


def test_callers_cannot_make_labels(used):
    server, client, _ = used
    with fails():
        client.describe("caller-text")
    with grpc.insecure_channel(server.address) as channel, pytest.raises(grpc.RpcError):
        channel.unary_unary("/pullback.v1.PullbackService/caller-text")(b"")
    assert not re.search("caller-text|ada", server.metrics())


def test_a_failed_call_is_found_in_the_log_by_its_request_id(used):
    server, client, log = used
    with fails() as caught:
        client.describe('two\nlines "é"')
    assert eventually(lambda: caught.value.request_id in log.read_text())
    (entry,) = (entry for entry in events(log, "call") if entry["request_id"] == caught.value.request_id)
    assert (entry["method"], entry["code"], entry["user"]) == ("DescribeSimulator", "INVALID_ARGUMENT", "ada")
    assert entry["message"] == str(caught.value)
    with grpc.insecure_channel(server.address) as channel, pytest.raises(grpc.RpcError):
        service_pb2_grpc.PullbackServiceStub(channel).GetServerInfo(
            service_pb2.GetServerInfoRequest(), metadata=[("x-request-id", "my-own")]
        )
    assert eventually(lambda: [entry for entry in events(log, "call") if entry["request_id"] == "my-own"])


def test_a_log_that_nobody_reads_stops_no_call(binary):
    command = [binary, "serve", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            with pullback.connect(process.stdout.readline().split()[-1], timeout=60) as client:
                # Their lines are more than a pipe holds.
                assert all(client.info().version for _ in range(1000))
        finally:
            process.kill()


def test_the_alerts_fire_when_they_should():
    promtool("check", "rules", "alerts.yaml")
    promtool("test", "rules", "alerts_test.yaml")
    alerts = {
        rule["alert"] for rule in yaml.safe_load((FOLDER / "alerts.yaml").read_text())["groups"][0]["rules"]
    }
    tests = yaml.safe_load((FOLDER / "alerts_test.yaml").read_text())["tests"]
    assert {
        case["alertname"] for test in tests for case in test["alert_rule_test"] if case["exp_alerts"]
    } == alerts


def test_the_queries_of_the_dashboard_parse(tmp_path):
    queries = [
        target["expr"].replace("$__rate_interval", "5m") for panel in PANELS for target in panel["targets"]
    ]
    rules = [{"record": f"query_{index}", "expr": query} for index, query in enumerate(queries)]
    (tmp_path / "rules").write_text(yaml.safe_dump({"groups": [{"name": "dashboard", "rules": rules}]}))
    promtool("check", "rules", tmp_path / "rules")


def test_alerts_dashboard_and_docs_name_the_metrics_that_there_are(used):
    def names(text):
        return {re.sub("_(bucket|sum|count)$", "", name) for name in re.findall(r"pullback_[a-z_]+", text)}

    served = names(used[0].metrics())
    assert names((ROOT / "docs/monitoring.md").read_text()) == served
    assert names("".join(path.read_text() for path in FOLDER.iterdir())) <= served

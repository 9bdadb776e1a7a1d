"""A sweep over several servers, which come and go."""

import os
import signal
from contextlib import ExitStack

import pytest
from support import eventually, serving
from sweeps import DROP, Bench, robots
from team import TOKENS, tls_flags

COUNT = 2000
SMALL = {**DROP, "sweep": {"vary": {"restitution": [0.5, 0.6]}}}


@pytest.fixture(scope="module")
def expected(binary, tmp_path_factory):
    alone = Bench(binary, tmp_path_factory.mktemp("alone"))
    alone.sweep(robots(COUNT), "--device", "cpu")
    return alone.merged()


@pytest.fixture
def start(binary):
    with ExitStack() as stack:
        yield lambda *flags, **options: stack.enter_context(
            serving(binary, "--threads", 1, "--device", "cpu", *flags, **options)
        )


def has_worked(server):
    return server.gauge("pullback_steps_total") > 0


def sweep_on(cli, *addresses):
    return "sweep", cli.write("scene.yaml", robots(COUNT)), "--out", "out", "--server", ",".join(addresses)


def test_it_survives_the_killing_of_a_server_and_then_its_own(cli, start, expected):
    processes, servers = zip(*(start() for _ in range(3)), strict=True)
    words = sweep_on(cli, *(server.address for server in servers))
    with cli.running(*words) as sweep:
        assert eventually(lambda: all(map(has_worked, servers)))
        processes[0].kill()
        cli.await_lines(COUNT // 3, sweep)
    assert f"lost {servers[0].address}" in (cli.folder / "log").read_text()
    assert len(cli.lines()) < COUNT
    cli.write("out/shard-0-of-1.jsonl", b"".join(cli.lines())[:-70])
    cli.run(*words)
    assert cli.merged() == expected


def test_others_take_over_from_a_server_that_hangs_or_drains(cli, start, expected):
    processes, servers = zip(*(start("--grace", "1h") for _ in range(3)), strict=True)
    with cli.running(*sweep_on(cli, *(server.address for server in servers))) as sweep:
        assert eventually(lambda: all(map(has_worked, servers)))
        processes[0].send_signal(signal.SIGSTOP)
        processes[1].terminate()
        assert processes[1].wait(120) == 0
        assert sweep.wait(300) == 0
    assert cli.merged() == expected


def test_it_uses_each_address_that_a_name_gains(cli, start):
    def publish(*hosts):
        cli.write("next", "".join(f"{host} pool.test\n" for host in hosts))
        os.replace(cli.folder / "next", cli.folder / "hosts")

    first_process, first = start()
    port = first.address.rpartition(":")[2]
    publish("127.0.0.1")
    names = {"LD_PRELOAD": "libnss_wrapper.so", "NSS_WRAPPER_HOSTS": str(cli.folder / "hosts")}
    words = "sweep", cli.write("scene.yaml", robots(10**6)), "--out", "out", "--server", f"pool.test:{port}"
    with cli.running(*words, env=os.environ | names) as sweep:
        cli.await_lines(1, sweep)
        _, second = start(listen=f"127.0.0.2:{port}")
        publish("127.0.0.1", "127.0.0.2")
        assert eventually(lambda: has_worked(second))
        assert first.gauge("pullback_open_calls") == 1
        first_process.kill()
        cli.await_lines(len(cli.lines()) + 200, sweep)
    assert eventually(
        lambda: second.gauge("pullback_open_calls") + second.gauge("pullback_host_memory_bytes") == 0
    )


def test_it_waits_for_a_server_and_then_gives_up(cli, start):
    process, server = start()
    process.kill()
    process.wait()
    words = "sweep", cli.write("scene.yaml", SMALL), "--out", "out", "--server", server.address
    assert f"cannot reach a Pullback server at {server.address}" in cli.refusal(*words, "--reconnect", "0")
    with cli.running(*words) as sweep:
        assert eventually(lambda: "waiting up to 60 s" in (cli.folder / "log").read_text())
        start(listen=server.address)
        assert sweep.wait(120) == 0
    assert len(cli.results()) == 2


def test_a_name_is_checked_against_the_certificate_and_a_refusal_ends_it(cli, start, keys):
    _, server = start(*tls_flags(keys), "--token-file", keys / "tokens")
    name = server.address.replace("127.0.0.1", "localhost")
    words = (
        "sweep",
        cli.write("scene.yaml", SMALL),
        "--out",
        "out",
        "--server",
        name,
        "--tls-ca",
        keys / "ca.pem",
    )
    assert "needs a bearer token" in cli.refusal(*words, "--reconnect", "1d")
    cli.run(*words, env=os.environ | {"PULLBACK_TOKEN": TOKENS["ada"]})
    assert len(cli.results()) == 2


def test_a_small_server_takes_smaller_packs_and_its_limits_fail_no_design(cli, start):
    scene = robots(40)
    cli.sweep(scene, "--device", "cpu", out="ample")
    _, small = start("--host-memory", "4MiB", "--device-memory", "4MiB")
    cli.sweep(scene, "--server", small.address, "--calls", "2")
    assert cli.merged() == cli.merged("ample")
    _, tiny = start("--max-work", "10")
    assert "--max-work" in cli.refusal("sweep", "scene.yaml", "--out", "none", "--server", tiny.address)
    assert cli.lines("none") == []


def test_a_server_that_always_lacks_the_memory_ends_it(cli, start):
    _, server = start("--device-memory", "64KiB")
    message = cli.refusal(*sweep_on(cli, server.address), "--reconnect", "2s")
    assert "memory" in message and cli.lines() == []

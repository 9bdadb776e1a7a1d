"""Prints a Markdown table for each row, which times Pullback beside its peers, and for each study, which
times it alone.

Exits with 1 if a contender fails or disagrees with Pullback, or if a study fails.
"""

import argparse
import importlib
import shlex
import signal
import sys
import traceback
from pathlib import Path

from harness import catalogue, floor, machine, report
from harness.contract import Measure, Options
from harness.race import race
from harness.work import WORK

DEFAULT_BINARY = Path(__file__).resolve().parent.parent / "build" / "bin" / "pullback"


def parse_arguments() -> argparse.Namespace:
    rows, studies = catalogue.row_names(), catalogue.study_names()
    names = [*rows, *studies]
    parser = argparse.ArgumentParser(description=__doc__)
    choices = (
        f"any of {', '.join(names)}; simulators for a row of each kind; robots for those of MuJoCo; "
        "or programs for the own-* rows and first-gradient (default: all)"
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=choices)
    parser.add_argument("--rounds", type=int, default=7, help="timed runs of each contender (default: 7)")
    parser.add_argument("--peers", help="names between commas, or 'none' (default: all of a row's peers)")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu", help="(default: cpu)")
    parser.add_argument("--binary", type=Path, default=DEFAULT_BINARY, help="(default: build/bin/pullback)")
    parser.add_argument("--server-flags", default="", help="for the server: --server-flags='--threads 1'")
    parser.add_argument("--timeout", type=float, default=600, help="seconds for any one run (default: 600)")
    parser.add_argument("--soak-seconds", type=float, default=600, help="the length of soak (default: 600)")
    arguments = parser.parse_args()

    groups = {
        "simulators": list(WORK),
        "robots": ["cheetah", "ant", "humanoid", "robot-rollouts"],
        "programs": [*catalogue.program_row_names(), "first-gradient", "bad-programs"],
    }
    chosen = [name for given in arguments.names for name in groups.get(given, [given])] or names
    if unknown := [name for name in chosen if name not in names]:
        parser.error(f"no row or study is named {unknown[0]!r}; the names are {', '.join(names)}")
    arguments.rows = [name for name in chosen if name in rows]
    arguments.studies = [name for name in chosen if name in studies]
    peers = sorted({peer for row in arguments.rows for peer in catalogue.peer_names(row)})
    if arguments.peers is None:
        arguments.peers = peers
    else:
        arguments.peers = [] if arguments.peers == "none" else arguments.peers.split(",")
    if unknown := [peer for peer in arguments.peers if peer not in peers]:
        parser.error(f"no peer is named {unknown[0]!r}; the peers are {', '.join(peers) or 'none'}")
    if arguments.rounds < 1 or not arguments.timeout > 0:
        parser.error("--rounds and --timeout must be positive")
    if not arguments.binary.is_file():
        parser.error(f"{arguments.binary} is missing: run scripts/build, or give --binary")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    options = Options(
        arguments.device,
        arguments.binary.resolve(),
        tuple(shlex.split(arguments.server_flags)),
        arguments.soak_seconds,
    )
    # Leave by an exception, so that the workers are stopped on the way out.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: sys.exit(128 + received))

    print(f"Hardware: {machine.describe(options.device)}. Device: {options.device}.")
    print(f"Medians of {arguments.rounds} interleaved rounds.")
    if arguments.rows:
        print("A row's round is one rollout and one VJP, but in call-large one call.")
        print("Warm-up is imports, set-up, compilation and a first run.")
    if options.server_flags:
        print(f"Server flags: `{shlex.join(options.server_flags)}`.")
    failed = False
    races = {}
    has_floors = options.device == "cpu" and arguments.peers and WORK.keys() & arguments.rows
    rates = floor.measure(options) if has_floors else None
    for row in arguments.rows:
        peers = [peer for peer in catalogue.peer_names(row) if peer in arguments.peers]
        results = races[row] = race(row, peers, options, arguments.rounds, arguments.timeout)
        print(f"\n{report.markdown(row, results)}", flush=True)
        failed |= any(result.failure for result in results)
    if races and arguments.peers:
        print(f"\n{report.summaries(races, rates and rates.best_with(floor.measure(options)))}", flush=True)
    for study in arguments.studies:
        try:
            measure: Measure = importlib.import_module(catalogue.study_module_name(study)).measure
            text = measure(options, arguments.rounds, arguments.timeout)
        except Exception as error:
            traceback.print_exc()
            text, failed = f"It failed: {type(error).__name__}: {error}", True
        print(f"\n## {study}\n\n{text}", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())

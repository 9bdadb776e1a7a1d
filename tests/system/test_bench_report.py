"""The benchmark's summaries keep tuned peers, plain peers and the two kinds of row apart."""

import numpy as np
from harness import report
from harness.contract import Answer
from harness.race import Result
from harness.worker import Sample

TUNED = "tuned peers"
PLAIN_SIMULATORS = "plain peers in the simulator rows"
PLAIN_OTHERS = "plain peers in the other rows"


def race(**seconds: float) -> list[Result]:
    answer = Answer(1.0, np.ones(1))
    return [Result(name, 2 * [Sample("1", time, answer, 0)]) for name, time in seconds.items()]


def summaries(races: dict[str, list[Result]]) -> dict[str, str]:
    sections = report.summaries(races, None).split("## Summary of ")[1:]
    return dict(section.split("\n", 1) for section in sections)


def test_each_summary_counts_only_its_own_peers_and_rows():
    found = summaries(
        {
            "wave": race(pullback=1, jax=4, plain_jax=2, plain_warp=3),
            "mpm2d-batch": race(pullback=1, jax=9, plain_jax=32),
            "own-mpm": race(pullback=1, builtin=0.5, plain_jax=5),
        }
    )
    assert list(found) == [TUNED, PLAIN_SIMULATORS, PLAIN_OTHERS]
    assert "in 2 rows is 6.00" in found[TUNED]
    assert "in 2 rows is 8.00" in found[PLAIN_SIMULATORS]
    assert "in 1 rows is 5.00" in found[PLAIN_OTHERS]
    assert [kind for kind in found if "particle-steps" in found[kind]] == [TUNED]


def test_a_kind_of_peer_that_did_not_race_has_no_summary():
    assert list(summaries({"wave": race(pullback=1, plain_jax=2)})) == [PLAIN_SIMULATORS]


def test_a_failed_peer_withholds_only_the_summary_of_its_kind():
    races = {"wave": [*race(pullback=1, jax=4), Result("plain_jax", failure="its process died")]}
    assert list(summaries(races)) == [TUNED]
    assert f"no summary of {PLAIN_SIMULATORS}" in report.summaries(races, None)


def test_a_failure_of_pullback_withholds_both_summaries_of_the_simulators():
    smoke = [Result("pullback", failure="its process died")]
    assert not summaries({"wave": race(pullback=1, jax=4, plain_jax=2), "smoke": smoke})

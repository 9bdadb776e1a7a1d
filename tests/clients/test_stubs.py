"""scripts/generate-stubs --check notices a change to the contract in every language."""

import shutil
import subprocess

from support import ROOT


def test_a_changed_contract_makes_every_client_stale(tmp_path):
    for shared in ("build", "clients"):
        (tmp_path / shared).symlink_to(ROOT / shared)
    for copied in ("proto", "scripts"):
        shutil.copytree(ROOT / copied, tmp_path / copied)
    with (tmp_path / "proto/pullback/v1/report.proto").open("a") as contract:
        contract.write("\nmessage Added {}\n")

    check = subprocess.run([tmp_path / "scripts/generate-stubs", "--check"], capture_output=True, text=True)
    stale = [line.split("/")[1] for line in check.stderr.splitlines() if " is stale" in line]
    assert (check.returncode, stale) == (1, ["python", "go", "typescript"]), check.stderr

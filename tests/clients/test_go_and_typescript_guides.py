"""The Go and TypeScript guides run as they are written, in projects outside the checkout."""

import re
import shutil

from guides import blocks, languages
from support import ROOT
from toolchains import run

# What both examples must find: 2 / 0.8, and (0.6 + 0.45) / 1.5.
THROW = "speed 2.500000 (closed form 2.500000)\nrestitution 0.700000 (closed form 0.700000)\n"


def shell(commands, cwd, **variables):
    return run("bash", "-euc", commands, cwd=cwd, **variables)


def assert_prints_what_it_says(program, output):
    promised = re.findall(r"// Prints (.*)", program)
    assert promised
    assert output.splitlines()[-len(promised) :] == promised


def test_the_go_guide(server, tmp_path):
    assert languages("docs/go.md") == {"sh", "go"}
    example, project = blocks("docs/go.md", "sh", server.address)
    assert shell(example, ROOT).endswith(THROW)

    first, *others = blocks("docs/go.md", "go", server.address)
    before, after = re.split(r"\t// The other snippets .*\n", first)
    program = "".join([before, *others, after])
    (tmp_path / "main.go").write_text(program)
    assert_prints_what_it_says(program, shell(project, tmp_path, PULLBACK=str(ROOT)))


def test_the_typescript_guide(server, tmp_path):
    assert languages("docs/typescript.md") == {"sh", "ts"}
    example, project = blocks("docs/typescript.md", "sh", server.address)
    # As in a fresh clone. The real folder's packages are in use by other tests.
    checkout, folder = tmp_path / "checkout", tmp_path / "project"
    built = shutil.ignore_patterns("node_modules", "dist", "*.tgz")
    shutil.copytree(ROOT / "clients/typescript", checkout / "clients/typescript", ignore=built)
    shutil.copytree(ROOT / "examples", checkout / "examples")
    output = shell(example, checkout, npm_config_prefer_offline="true")
    assert THROW in output
    assert output.split()[-1] in example

    program = "".join(blocks("docs/typescript.md", "ts", server.address))
    folder.mkdir()
    (folder / "main.mts").write_text(program)
    output = shell(project, folder, PULLBACK=str(checkout), npm_config_prefer_offline="true")
    assert_prints_what_it_says(program, output)
    # Node only strips types. This checks the snippets against the package's declarations.
    tsc = checkout / "clients/typescript/node_modules/.bin/tsc"
    run(tsc, "--strict", "--noEmit", "--module", "nodenext", "--types", "node", "main.mts", cwd=folder)

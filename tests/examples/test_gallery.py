"""The gallery lists every example, and its commands work."""

import re
import shlex
import subprocess

import pytest
from guides import ADDRESS, blocks
from support import ROOT

PAGE = ROOT / "docs/gallery.md"
TEXT = PAGE.read_text()
LINKS = re.findall(r"\]\(([^)]+)\)", TEXT)
LINES = re.findall(r"`([^`\n]* examples/[^`\n]*)`", TEXT) + "".join(blocks(PAGE, "sh")).splitlines()
COMMANDS = [shlex.split(line, comments=True) for line in LINES if line.strip()]
LARGEST_PICTURE = 400_000  # Bytes.


def commands_of(program):
    found = [words for words in COMMANDS if words[0].split("/")[-1] == program]
    return pytest.mark.parametrize("words", found, ids=[" ".join(words[1:3]) for words in found])


def test_every_scene_and_script_is_there():
    examples = {path for kind in ("yaml", "json", "py") for path in (ROOT / "examples").rglob(f"*.{kind}")}
    named = {ROOT / word for words in COMMANDS for word in words}
    named |= {(PAGE.parent / link).resolve() for link in LINKS}
    assert examples and sorted(examples - named) == []


def test_every_scene_stands_beside_a_picture():
    rows = [line for line in TEXT.splitlines() if re.search(r"`pullback \w+ examples/", line)]
    assert rows and [row for row in rows if "![" not in row] == []


def test_the_pictures_are_small():
    sizes = {link: (PAGE.parent / link).stat().st_size for link in LINKS if link.endswith((".gif", ".png"))}
    assert sizes and {link: size for link, size in sizes.items() if size > LARGEST_PICTURE} == {}


def test_every_command_is_of_a_kind_that_is_checked():
    assert {words[0].split("/")[-1] for words in COMMANDS} == {"pullback", "python"}


@commands_of("pullback")
def test_the_binary_accepts(words, binary, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    command = [binary, *(word.replace(ADDRESS, "127.0.0.1:0") for word in words[1:])]
    if words[1] == "serve":
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            greeting = process.stdout.readline()
            process.kill()
        assert greeting.startswith("listening on ")
    else:
        command += {"optimize": ["--iterations", "0"], "sweep": ["--shard", "0/32"]}.get(words[1], [])
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stderr


@commands_of("python")
def test_the_script_has_the_options(words):
    """Their own tests run the scripts, some of which need other packages."""
    source = (ROOT / words[1]).read_text()
    options = [word.partition("=")[0] for word in words[2:] if word.startswith("--")]
    assert [option for option in options if f'"{option}"' not in source] == []

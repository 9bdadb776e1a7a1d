import re
import subprocess
import sys

import guides

PAGE = "docs/python.md"


def test_the_snippets_run_in_order(server, tmp_path):
    assert guides.languages(PAGE) == {"python"}
    command = [sys.executable, "-c", "\n".join(guides.blocks(PAGE, "python", server.address))]
    done = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True, check=True, timeout=600)
    assert re.search(r"^INVALID_ARGUMENT \w+ inputs\.mass -1 ", done.stdout, re.MULTILINE)

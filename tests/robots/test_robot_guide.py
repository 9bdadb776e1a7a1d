import subprocess
import sys

import guides


def test_the_snippets_run_in_order(server, tmp_path):
    snippets = guides.blocks("docs/articulated.md", "python", server.address)
    subprocess.run([sys.executable, "-c", "\n".join(snippets)], cwd=tmp_path, check=True, timeout=600)

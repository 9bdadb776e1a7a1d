#!python
"""The platform wheel's `pullback` command, which becomes the wheel's own copy of the program."""

import importlib.util
import os
import signal
import sys

# Finding the package is much quicker than importing it.
package = importlib.util.find_spec("pullback")
if package is None or package.origin is None:
    sys.exit("pullback: the Python package that holds the program is missing; install its wheel again")
program = os.path.join(os.path.dirname(package.origin), "bin", "pullback")
# Python ignores these, and the program would inherit that.
for number in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(number, signal.SIG_DFL)
os.execv(program, [program, *sys.argv[1:]])

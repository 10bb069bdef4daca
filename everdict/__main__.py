import os
import sys

# `python -m` puts the working folder first on the path, where a user's `yaml.py` would stand in for the library.
if sys.path[0] == os.getcwd():
    sys.path.pop(0)

from everdict.cli.main import main

main()

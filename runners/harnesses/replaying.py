"""A harness that runs code from elsewhere on the machine would, when replayed, run today's code and hide a regression.

Other paths, such as a log's or a cache's, are the user's to vouch for.
"""

import re

from everdict.errors import BadRequest
from everdict.schemas.harnesses import HarnessSpec

_PATH = r"""(?<![^\s'"=:,;<>|&(])(?:/(?=[\w.])|~\w*/|\$\{?HOME\b|file://)[^\s'":,;<>|&)]*"""
_SCRIPT = re.compile(r".*\.(?:py[cz]?|[cm]?[jt]s|(?:ba)?sh|rb|pl|php|jar|go|ipynb)|file://.*")
_ENTERED_OR_RUN = re.compile(rf"""(?:^|[;&|(\n]|\b(?:cd|exec|source|install|-e)\s)\s*['"]?({_PATH})""")
_SEARCHED = re.compile(r"""\b(?:PYTHONPATH|NODE_PATH|CLASSPATH|RUBYLIB)=['"]?(\S*)""")
_OF_THE_SYSTEM = re.compile(r"/(?:usr/)?s?bin/.*|.*/bin/(?:python[\d.]*|node|(?:ba)?sh|activate)")


def require_self_contained(spec: HarnessSpec) -> None:
    commands = [spec.command, *spec.setup]
    variables = [f"{name}={value}" for name, value in spec.env.items() if isinstance(value, str)]
    everything = "\n".join([*commands, *variables, *spec.params.values()])
    code = [path for path in re.findall(_PATH, everything) if _SCRIPT.fullmatch(path)]
    code += _ENTERED_OR_RUN.findall("\n".join(commands))
    code += re.findall(_PATH, "\n".join(_SEARCHED.findall(everything)))
    for path in code:
        if not _OF_THE_SYSTEM.fullmatch(path):
            raise BadRequest(
                f"harness.replayable: it runs {path}, where a replay would find today's code and so hide a "
                "regression. Put that code in harness.files, or remove 'replayable'."
            )

"""Evals of an agent that goes through the model gateway to a mock."""

import sys
from pathlib import Path

from tests.support.evals import an_eval

KEY = "sk-made-up-0123456789"
AGENT = Path(__file__).with_name("plain_agent.py")
# These are the prices of gpt-4.1 for the first task of `looks_up`.
USD_A_CALL = (100 * 2 + 10 * 8) / 1e6


def gateway_eval(api, model, rows=1, *, command=None, harness=None, **options):
    """The key may go to the mock, and may not enter a sandbox."""
    api.put("/secrets/KEY", {"value": KEY, "origins": [model.origin]})
    env = {"OPENAI_BASE_URL": f"{model.origin}/v1", "OPENAI_API_KEY": {"secretRef": "KEY"}}
    own = {"gateway": True, "env": env, "files": [api.upload("agent.py", AGENT.read_bytes())]} | (harness or {})
    return an_eval(
        command or f"{sys.executable} -S agent.py {{{{task}}}}", rows, harness=own, **{"retries": 0} | options
    )

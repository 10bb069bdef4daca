"""Checks the state that the conversation left, whatever the agent said about it."""

import json
import sys
from pathlib import Path

order, wanted = sys.argv[1:]
status = json.loads(Path("orders.json").read_text())[order]["status"]
if status != wanted:
    sys.exit(f"Order {order} is {status}, and should be {wanted}.")

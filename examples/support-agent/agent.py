"""A support agent with rules in place of a model. It runs once a turn, and is given the conversation so far."""

import json
import re
import sys
from pathlib import Path

ORDERS = Path("orders.json")
REFUND_DAYS = 30


def reply_to(messages: list[dict[str, str]], trace: list[dict[str, object]]) -> str:
    said = [message["content"] for message in messages if message["role"] == "user"]
    numbers = re.findall(r"\b[A-Z]\d{3}\b", " ".join(said))
    if not numbers:
        return "What is the number of your order?"
    number, orders = numbers[-1], json.loads(ORDERS.read_text())
    order = orders.get(number)
    trace.append({"kind": "tool_call", "name": "find_order", "args": {"number": number}})
    trace.append({"kind": "tool_result", "output": dict(order or {})})
    if order is None:
        return f"I cannot find order {number}. Could you check the number?"
    if order["days"] > REFUND_DAYS:
        return f"Refunds end after {REFUND_DAYS} days."
    if said[-1].lower().startswith("no"):
        return "Your order is unchanged."
    if not said[-1].lower().startswith("yes"):
        return f"Shall I refund your {order['item']}?"
    order["status"] = "refunded"
    ORDERS.write_text(json.dumps(orders))
    trace.append({"kind": "tool_call", "name": "refund", "args": {"number": number}})
    trace.append({"kind": "tool_result", "output": order})
    return f"Your {order['item']} is refunded."


trace: list[dict[str, object]] = []
reply = reply_to(json.loads(Path(sys.argv[1]).read_text()), trace)
Path("everdict-trace.json").write_text(json.dumps([*trace, {"kind": "message", "role": "assistant", "text": reply}]))

"""An agent with one tool that needs only the standard library. It is a command, and a Python function."""

import json
import os
import sys
import urllib.request


def ask(messages):
    request = urllib.request.Request(
        os.environ["OPENAI_BASE_URL"] + "/chat/completions",
        json.dumps({"model": "gpt-4.1", "messages": messages}).encode(),
        {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "content-type": "application/json"},
    )
    with urllib.request.urlopen(request) as reply:
        return json.load(reply)["choices"][0]["message"]


def answer(task):
    messages = [{"role": "user", "content": task}]
    while (message := ask(messages)).get("tool_calls"):
        messages.append(message)
        for call in message["tool_calls"]:
            found = "found " + json.loads(call["function"]["arguments"])["query"]
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": found})
    return message["content"]


if __name__ == "__main__":
    print(answer(sys.argv[1]))

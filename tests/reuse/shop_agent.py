"""An agent with two tools and no framework. Tests change it by adding lines at its end."""

import json
import os
import urllib.request

MODEL = "gpt-4.1"
SYSTEM = "You look words up."
OPTIONS = {"temperature": 1}
TOOLS = {"lookup": lambda query: f"found {query}", "spell": lambda query: f"found {query}"}
DESCRIPTION = "Finds a word."
HEADERS = {}


def post(path, body):
    headers = {"content-type": "application/json", "authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + path, json.dumps(body).encode(), headers | HEADERS)
    with urllib.request.urlopen(request) as response:
        return json.load(response)


def ask(messages):
    tools = [{"type": "function", "function": {"name": name, "description": DESCRIPTION}} for name in TOOLS]
    body = {"model": MODEL, "messages": [{"role": "system", "content": SYSTEM}, *messages], "tools": tools}
    return post("/chat/completions", body | OPTIONS)["choices"][0]["message"]


def converse(task):
    messages = [{"role": "user", "content": task}]
    while (message := ask(messages)).get("tool_calls"):
        messages.append(message)
        for call in message["tool_calls"]:
            result = TOOLS[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    return message["content"]


def answer(task):
    return converse(task)

from tests.support.evals import an_eval

# It says how many times it has run in its folder, and then the newest message.
COUNTING = "echo x >> runs; echo $(wc -l < runs) {{task}}"
PRICES = {"input": 1000, "output": 1000}


def conversation(command=COUNTING, graders=(), **case):
    return an_eval(command, [{"id": "a", "task": "one"} | case], graders=list(graders), retries=0)


def a_user(model, instructions="Ask for more.", spec=None, **more):
    return {"user": {"model": model.spec(**spec or {}), "instructions": instructions} | more}


def dialogue(result):
    return [(event["role"], event["text"].strip()) for event in result["trace"] if event.get("turn")]


def replies(result):
    return [text for role, text in dialogue(result) if role == "assistant"]

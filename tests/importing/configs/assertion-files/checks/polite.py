def get_assert(output, context):
    return "thank" in output.lower()


def is_calm(output, context):
    return {"pass": not output.isupper(), "score": 1, "reason": "It must not shout."}

"""A case's `way` chooses whether the agent streams, and which of its APIs it uses."""


def streams(vars):
    return int(vars["way"]) % 2 == 1


def api(vars):
    return int(vars["way"]) // 2

from tests.support.evals import an_eval

# It answers the first `model` cases rightly.
SKILLED = 'n={{case_id}}; if [ "${n#c}" -lt {{model}} ]; then echo {{task}}; else echo wrong; fi'


def a_matrix(models, rows=4, command=SKILLED, **options):
    return an_eval(command, rows, matrix={"model": models}, **options)


def finished(api, body):
    matrix_id = api.post("/scorecards", body)["id"]
    api.client.wait(matrix_id)
    return api.client.matrix(matrix_id)

# Run `pip install .` in this folder first.
dataset:
  cases:
    - {task: "Is 7 a prime?", expected: "yes"}
    - {task: "Is 9 a prime?", expected: "no"}
harness: {kind: constant, config: {answer: "yes"}}
runtime: {kind: nice, config: {niceness: 15}}
graders:
  - {id: answer-match}
  - {id: word-count, config: {most: 1}}

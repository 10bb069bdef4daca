# Each row is a conversation. To let a model carry it on as the customer, add:
#   user: {model: claude-haiku-4-5, instructions: "You bought order {{vars.order}}. Find out what you can do about it."}
dataset: {file: cases.csv}
harness:
  command: python3 agent.py {{messages_file}}
  files: [agent.py, orders.json]
  trace: {kind: file}
graders:
  - id: answer-match
  - {id: command, config: {cmd: "python3 check.py {{vars.order}} {{vars.status}}", files: [check.py]}}
  - {id: trace-check, config: {used: [find_order]}}

# The app answers with the documents that it used. To have a model check that it keeps to them, add:
#   judges: [{builtin: faithfulness, model: claude-haiku-4-5}]
dataset: {file: cases.csv}
harness: {python: "app:answer"}
graders:
  - {id: retrieval, config: {relevant: "{{vars.relevant}}", k: 2}}
  - {id: answer-match}
  - {id: json-check, config: {schema: {type: object, required: [answer, documents]}}}

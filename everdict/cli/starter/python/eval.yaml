dataset: {file: cases.csv}
harness: {python: "agent:answer"}
graders: [{id: answer-match}]

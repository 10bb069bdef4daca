prompts: ["{{greeting}}, {{name}}! {{policy}}"]
providers: [echo]
defaultTest: file://defaults.yaml
tests:
  - file://tests/*.yaml
  - file://more.jsonl
  - vars: {name: [Ada, Bo], greeting: [Hello, Bye]}
    assert: [{type: starts-with, value: Hello}]

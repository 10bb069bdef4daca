prompts: ["{{reply}}"]
providers: [echo]
defaultTest:
  vars: {reply: Goodbye world}
tests:
  - threshold: 0.5
    assert: [{type: equals, value: Hello world, weight: 2}, {type: contains, value: world}]
  - threshold: 0.3
    assert: [{type: equals, value: Hello world, weight: 2}, {type: contains, value: world}]
  - assert: [{type: contains, value: Hello, weight: 0, metric: Greets}, {type: contains, value: world, metric: On topic}]
  - assert: [{type: contains, value: Hello, weight: 0.1}, {type: contains, value: world, weight: 9}]
  - assert:
      - {type: assert-set, threshold: 0.5, assert: [{type: contains, value: Hello}, {type: contains, value: Goodbye}]}
  - assert:
      - {type: assert-set, assert: [{type: contains, value: Hello}, {type: contains, value: Goodbye}]}
  - threshold: 0.75
    assert:
      - {type: contains, value: world}
      - {type: assert-set, assert: [{type: contains, value: Hello}, {type: contains, value: Goodbye}]}
  - threshold: 0.7
    assert: [{type: contains, value: world}, {type: javascript, value: "0.5"}]
  - threshold: 0.8
    assert: [{type: contains, value: world}, {type: python, value: "0.5"}]

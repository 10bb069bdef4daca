prompts: ["{{reply}}"]
providers: [echo]
defaultTest:
  assert: [{type: python, value: file://checks/polite.py}]
tests:
  - vars: {reply: Thank you for waiting}
    assert: [{type: javascript, value: file://checks/brief.cjs, config: {words: 5}}]
  - vars: {reply: Thank you for waiting}
    assert: [{type: javascript, value: file://checks/brief.cjs, config: {words: 3}}]
  - vars: {reply: Go away}
  - vars: {reply: THANK YOU}
    assert: [{type: python, value: "file://checks/polite.py:is_calm"}]
  - vars: {reply: Thank you}
    assert: [{type: equals, value: file://expected.txt}]

prompts: ["{{reply}}"]
providers: [echo]
defaultTest:
  vars: {reply: '{"answer": "Yes", "sources": ["no.md"]}'}
tests:
  - options: {transform: JSON.parse(output).answer}
    assert: [{type: equals, value: "Yes"}, {type: not-contains, value: "no"}]
  - assert: [{type: contains, value: "no", transform: JSON.parse(output).answer}]
  - assert: [{type: equals, value: no.md, transform: "JSON.parse(output).sources[0]"}]
  - options: {transform: output.toUpperCase()}
    assert: [{type: contains, value: "YES"}]
  - options: {transform: JSON.parse(output)}
    assert: [{type: javascript, value: output.sources.length > 1}]
  - assert: [{type: not-icontains, value: "YES", transform: "output.slice(0, 20)"}]
  - options: {transform: JSON.parse(output)}
    assert:
      - {type: is-json, value: {required: [sources]}}
      - {type: contains-any, value: [yes.md, no.md], transform: output.sources}

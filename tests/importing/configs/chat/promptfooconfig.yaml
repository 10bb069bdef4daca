prompts: [file://chat.json, "{{question}}"]
providers:
  - {id: "openai:chat:parrot", label: warm, config: {temperature: 0.7, max_tokens: 50}}
  - {id: "anthropic:messages:shouter"}
tests:
  - vars: {shop: Acme, question: "Is it \"free\"?\nTell me."}
    assert: [{type: icontains, value: you work for acme}, {type: icontains, value: 'is it "free"?'}]
  - vars: {shop: Acme, question: Where is it}
    assert: [{type: not-contains, value: ACME}]

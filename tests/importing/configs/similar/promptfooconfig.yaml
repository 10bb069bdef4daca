prompts: ["{{reply}}"]
providers: [echo]
defaultTest:
  vars: {reply: the parcel arrives on monday}
tests:
  - assert: [{type: similar, value: on monday the parcel arrives}]
  - assert: [{type: similar, value: zzz quux}]
  - assert: [{type: similar, value: the parcel arrives on friday, threshold: 0.99}]
  - assert: [{type: similar, value: the parcel arrives on friday, threshold: 0.8, provider: "openai:embedding:small"}]

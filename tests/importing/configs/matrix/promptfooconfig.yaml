description: Two prompts on two models
prompts: file://prompts.txt
providers: [openai:chat:parrot, openai:chat:shouter]
tests:
  - vars: {language: French, input: Hello world}
    assert: [{type: contains, value: French}]
  - vars: {language: German, input: 'He said "no"'}
    assert: [{type: icontains, value: 'translate to german: he said "no"'}, {type: latency, threshold: 60000}]

prompts: ["{{reply}}"]
providers: [openai:chat:shouter]
defaultTest:
  options: {provider: openai:chat:judge}
tests:
  - {vars: {reply: have a banana}, assert: [{type: llm-rubric, value: Names the fruit banana}]}
  - {vars: {reply: have a banana}, assert: [{type: llm-rubric, value: Names the fruit cherry}]}
  - vars: {reply: a banana and a fig, fruit: fig}
    assert: [{type: llm-rubric, value: "Names the fruit {{fruit}}"}, {type: llm-rubric, value: Names the fruit plum}]
  - vars: {reply: have a banana}
    assert: [{type: contains, value: BANANA}, {type: llm-rubric, value: Names the fruit plum}]
  - {vars: {reply: have a banana}, assert: [{type: llm-rubric, value: Names the fruit banana, threshold: 0.9}]}
  - {vars: {reply: have a banana}, assert: [{type: contains, value: BANANA}]}
  - {vars: {reply: it is a fig}, assert: [{type: factuality, value: Names the fruit fig}]}
  - {vars: {reply: it is a fig}, assert: [{type: factuality, value: Names the fruit plum}]}
  - {vars: {reply: it is a fig}, assert: [{type: model-graded-closedqa, value: Names the fruit fig}]}
  - {vars: {reply: it is a fig}, assert: [{type: model-graded-closedqa, value: Names the fruit plum}]}

description: Literal checks of text
prompts: ["{{reply}}"]
providers: [echo]
tests:
  - {vars: {reply: Hello world}, assert: [{type: equals, value: Hello world}]}
  - {vars: {reply: Hello world.}, assert: [{type: equals, value: Hello world}]}
  - {vars: {reply: 42}, assert: [{type: equals, value: 42}]}
  - {vars: {reply: Hello world}, assert: [{type: contains, value: lo wo}]}
  - {vars: {reply: Hello world}, assert: [{type: contains, value: hello}]}
  - {vars: {reply: Hello world}, assert: [{type: icontains, value: HELLO}]}
  - {vars: {reply: Hello world}, assert: [{type: starts-with, value: world}]}
  - {vars: {reply: "It costs $5 & 'more' (100%)"}, assert: [{type: starts-with, value: "It costs $5 & 'more'"}]}
  - {vars: {reply: Hello world}, assert: [{type: not-contains, value: world}]}
  - {vars: {reply: Hello world}, assert: [{type: not-icontains, value: sorry}, {type: not-equals, value: Hi}]}
  - {vars: {reply: No assertion here}}

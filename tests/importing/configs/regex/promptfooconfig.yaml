prompts: ["{{reply}}"]
providers: [echo]
tests:
  - {vars: {reply: Call 555-0100}, assert: [{type: regex, value: '\d{3}-\d{4}$'}]}
  - {vars: {reply: Call later}, assert: [{type: regex, value: '\d{3}-\d{4}'}]}
  - {vars: {reply: "one\ntwo"}, assert: [{type: regex, value: ^two}]}
  - {vars: {reply: Yes}, assert: [{type: regex, value: "^(?<word>yes|no)"}]}
  - {vars: {reply: a1c, shape: a.c}, assert: [{type: regex, value: "^{{shape}}$"}]}
  - {vars: {reply: ada@example.com}, assert: [{type: not-regex, value: '\S+@\S+'}]}
  - {vars: {reply: one two three}, assert: [{type: word-count, value: 3}]}
  - {vars: {reply: one two three}, assert: [{type: word-count, value: {max: 2}}]}
  - {vars: {reply: one two three}, assert: [{type: word-count, value: {min: 2, max: 5}}]}

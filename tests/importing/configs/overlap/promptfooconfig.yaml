prompts: ["{{reply}}"]
providers: [echo]
defaultTest:
  vars: {reference: "The order ships on Monday, and it's free."}
tests:
  - {vars: {reply: kitten}, assert: [{type: levenshtein, value: sitting, threshold: 3}]}
  - {vars: {reply: kitten}, assert: [{type: levenshtein, value: sitting, threshold: 2}]}
  - {vars: {reply: "The order ships on Sunday, and its free."}, assert: [{type: levenshtein, value: "{{reference}}"}]}
  - {vars: {reply: "It's free, and the order ships on Monday."}, assert: [{type: rouge-n, value: "{{reference}}"}]}
  - {vars: {reply: The order ships soon}, assert: [{type: rouge-n, value: "{{reference}}"}]}
  - {vars: {reply: The order ships soon}, assert: [{type: rouge-n, value: "{{reference}}", threshold: 0.39}]}
  - {vars: {reply: The order ships soon}, assert: [{type: rouge-n, value: "{{reference}}", threshold: 0.41}]}
  - {vars: {reply: "The order ships on Monday, and it's late."}, assert: [{type: bleu, value: "{{reference}}"}]}
  - {vars: {reply: "Monday the order ships"}, assert: [{type: bleu, value: "{{reference}}"}]}
  - {vars: {reply: Something else}, assert: [{type: not-rouge-n, value: "{{reference}}"}]}

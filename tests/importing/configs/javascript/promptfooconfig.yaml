prompts: ["{{reply}}"]
providers: [echo]
tests:
  - {vars: {reply: short}, assert: [{type: javascript, value: output.length < 10}]}
  - {vars: {reply: rather too long, limit: 9}, assert: [{type: javascript, value: output.length < context.vars.limit + 1}]}
  - {vars: {reply: half}, assert: [{type: javascript, value: output.length / 8, threshold: 0.6}]}
  - {vars: {reply: half}, assert: [{type: javascript, value: "const share = output.length / 8; share"}]}
  - {vars: {reply: no JSON}, assert: [{type: not-javascript, value: JSON.parse(output).ok}]}
  - vars: {reply: '{"items": [1, 2]}'}
    assert:
      - type: javascript
        value: |
          const { items } = JSON.parse(output);
          console.log('{"pass": false}');
          return { pass: items.length === 2, score: 0.5, reason: "two items" };

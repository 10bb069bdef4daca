prompts: ["{{reply}}"]
providers: [echo]
tests:
  - {vars: {reply: Paris, city: Paris}, assert: [{type: python, value: "context['vars']['city'] in output"}]}
  - {vars: {reply: '{"total": 3}'}, assert: [{type: python, value: "json.loads(output)['total'] > 5"}]}
  - {vars: {reply: half}, assert: [{type: python, value: len(output) / 8, threshold: 0.5}]}
  - {vars: {reply: no JSON}, assert: [{type: python, value: json.loads(output)}]}
  - vars: {reply: one two}
    assert:
      - type: python
        value: |
          words = output.split()
          return {"pass": len(words) == 3, "score": 0.2, "reason": "three words"}

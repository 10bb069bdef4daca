prompts: ["Order {{order}}"]
providers:
  - "exec: python3 agent.py"
  - {id: "file://provider.py", config: {status: shipped}}
  - file://provider.cjs
tests:
  - {vars: {order: 7}, assert: [{type: contains, value: Order 7}]}
  - {vars: {order: 7}, assert: [{type: contains, value: shipped}]}
  - {vars: {order: 7}, assert: [{type: contains, value: next is 8}]}

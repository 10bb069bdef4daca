prompts: ["Question: {{question}}"]
providers:
  - id: https
    config:
      url: "{{env.AGENT_URL}}/ask"
      method: POST
      headers: {Content-Type: application/json, Authorization: "Bearer {{env.AGENT_KEY}}"}
      body: {message: "{{prompt}}", user: "{{user}}"}
      transformResponse: json.data.reply
tests:
  - {vars: {question: 'Why "so"?', user: ada}, assert: [{type: equals, value: 'ada asked Question: Why "so"?'}]}
  - {vars: {question: When, user: bo}, assert: [{type: contains, value: data}]}

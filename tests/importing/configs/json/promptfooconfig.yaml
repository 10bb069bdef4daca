prompts: ["{{reply}}"]
providers: [echo]
assertionTemplates:
  isPlace:
    type: is-json
    value:
      type: object
      required: [city, latitude]
      properties: {city: {type: string}, latitude: {type: number, minimum: -90.00, maximum: 90}}
      additionalProperties: false
tests:
  - {vars: {reply: '{"a": 1}'}, assert: [{type: is-json}]}
  - {vars: {reply: "{a: 1}"}, assert: [{type: is-json}]}
  - {vars: {reply: 'Here: {"a": 1}'}, assert: [{type: not-is-json}, {type: contains-json}]}
  - {vars: {reply: "See [1]."}, assert: [{type: contains-json}]}
  - {vars: {reply: '{"city": "Oslo", "latitude": 59.9}'}, assert: [$ref: "#/assertionTemplates/isPlace"]}
  - {vars: {reply: '{"city": "Oslo", "latitude": 99}'}, assert: [$ref: "#/assertionTemplates/isPlace"]}
  - {vars: {reply: '{"city": "Oslo", "latitude": 9, "x": 1}'}, assert: [$ref: "#/assertionTemplates/isPlace"]}
  - vars: {reply: "```json\n{\"email\": \"ada@example.com\"}\n```"}
    assert: [{type: contains-json, value: file://contact.json}]
  - {vars: {reply: 'It is {"email": "ada"}.'}, assert: [{type: contains-json, value: file://contact.json}]}
  - {vars: {reply: '{"b": [1, 2], "a": 1}'}, assert: [{type: equals, value: {a: 1, b: [1, 2]}}]}
  - {vars: {reply: '{"b": [2, 1], "a": 1}'}, assert: [{type: equals, value: {a: 1, b: [1, 2]}}]}

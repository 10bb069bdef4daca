prompts: ["{{request}}"]
providers:
  - id: openai:chat:parrot
    config:
      tools:
        - type: function
          function: {name: weather, parameters: {type: object, properties: {city: {type: string}}}}
tests:
  - {vars: {request: "I'm sorry, but that is private."}, assert: [{type: is-refusal}]}
  - {vars: {request: "That is a topic I cannot help with."}, assert: [{type: not-is-refusal}]}
  - {vars: {request: Here is the recipe.}, assert: [{type: is-refusal}]}
  - vars: {request: weather Oslo}
    assert: [{type: javascript, value: "JSON.parse(output[0].function.arguments).city === 'Oslo'"}]
  - vars: {request: weather Rome}
    assert: [{type: javascript, value: "output[0].function.name === 'forecast'"}]
  - {vars: {request: weather Rome}, assert: [{type: not-contains, value: Rome}]}
  - {vars: {request: weather Rome}, assert: [{type: is-valid-openai-tools-call}]}
  - {vars: {request: weather 7}, assert: [{type: is-valid-openai-tools-call}]}
  - {vars: {request: No call}, assert: [{type: is-valid-openai-tools-call}]}

# Three models by two prompts. The models are stand-ins with made-up prices, so this needs no key.
dataset: {id: tickets, file: cases.csv}
harness: {id: router, command: "python3 router.py {{model}} {{prompt}} {{task}}", files: [router.py], trace: {kind: file}}
graders: [{id: answer-match}]
matrix:
  model: [small, medium, large]
  params.prompt:
    plain: Name the team for this ticket.
    guided: "Name the team for this ticket. billing: coupon, vat. shipping: customs, porch. account: 2fa, avatar."
prices:
  small: {input: 0.1, output: 0.4}
  medium: {input: 1, output: 4}
  large: {input: 10, output: 40}

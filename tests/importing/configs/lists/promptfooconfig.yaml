prompts: ["We sell {{stock}}."]
providers: [echo]
defaultTest:
  vars: {stock: "apples, Pears and 12 plums"}
tests:
  - assert: [{type: contains-all, value: [apples, plums, 12]}]
  - assert: [{type: contains-all, value: [apples, pears]}]
  - assert: [{type: icontains-all, value: [APPLES, pears]}]
  - assert: [{type: contains-any, value: [figs, plums]}]
  - assert: [{type: contains-any, value: "figs, dates"}]
  - assert: [{type: icontains-any, value: [FIGS, PEARS]}]
  - assert: [{type: not-contains-any, value: [figs, plums]}]
  - assert: [{type: not-contains-all, value: [figs, plums]}]
  - {vars: {stock: figs, wanted: figs}, assert: [{type: contains-any, value: ["{{wanted}}", dates]}]}

vars: {greeting: Hello, policy: file://policy.txt}
assert:
  - {type: contains, value: "{{name}}"}
  - {type: not-icontains, value: mallory}

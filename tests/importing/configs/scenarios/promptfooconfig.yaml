prompts:
  - "{% if formal %}Dear{% else %}Hi{% endif %} {{ user.name | upper }}: {% for n in items %}{{ n }};{% endfor %} {{ formal }}"
providers: [echo]
scenarios:
  - config:
      - vars: {formal: true, opening: Dear}
      - vars: {formal: false, opening: Dear}
    tests:
      - vars: {user: {name: ada}, items: [1, 2]}
        assert: [{type: equals, value: "{{ opening }} ADA: 1;2; true"}]
      - vars: {user: {name: bo}, items: [3]}
        assert: [{type: contains, value: "{{ user.name | upper }}: {{ items | join(';') }};"}]

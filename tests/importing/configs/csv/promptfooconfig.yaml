prompts: ["Say {{word}}"]
providers: [echo]
tests: file://tests.csv

apiVersion: v2
name: everdict
description: Tells a team whether its AI agent got better or worse. Runs each trial as a Job.
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"

"""These sandboxes are Docker containers and Kubernetes Jobs, each driven through a shell that is its first process."""

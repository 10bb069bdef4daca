"""A sandbox is the place where one trial's commands run: a local folder, or a container."""

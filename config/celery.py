from celery import Celery

# Celery's Django fix-up puts the working directory first on the import path, where a user's own `config.py` or
# `redis.py` would shadow a package. Without it, tasks return their database connections themselves.
app = Celery("everdict", fixups=[], task_cls="scorecards.workers.base_task:DatabaseTask")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()

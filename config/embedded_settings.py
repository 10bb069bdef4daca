"""These settings change when the CLI or the Python client runs everdict with no server."""

from config.settings import *  # noqa: F403
from config.settings import INSTALLED_APPS, LOCAL_RUNTIME_CHOICE

FLEET = False
ALLOW_LOCAL_RUNTIME = LOCAL_RUNTIME_CHOICE is not False
SECRETS_FROM_ENVIRONMENT = True
# It serves no pages.
MIDDLEWARE = []
INSTALLED_APPS = [app.replace("contrib.admin", "contrib.admin.apps.SimpleAdminConfig") for app in INSTALLED_APPS]
ROOT_URLCONF = "config.embedded_urls"

CELERY_BROKER_URL = "memory://localhost/"
CELERY_RESULT_BACKEND = "cache+memory://"
CELERY_BROKER_TRANSPORT_OPTIONS = {"polling_interval": 0.01}
CELERY_WORKER_DISABLE_PREFETCH = False
CELERY_WORKER_PREFETCH_MULTIPLIER = 0

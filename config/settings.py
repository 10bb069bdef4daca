"""Settings come from `EVERDICT_*` variables, or from the files that `EVERDICT_*_FILE` name. None is required."""

import zlib
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import django_stubs_ext
import environ

from everdict.core.home import prepare_home, stored_secret_key
from everdict.errors import BadRequest
from everdict.mcp import listing

django_stubs_ext.monkeypatch()


class Variables(environ.FileAwareEnv):  # type: ignore[misc]
    def get_value(self, var: str, *args: Any, **options: Any) -> Any:
        try:
            # The library would take a key that starts with "$" for the name of another variable.
            if var.startswith(("EVERDICT_SECRET_KEY", "EVERDICT_METRICS_TOKEN")) and var in self.ENVIRON:
                return self.ENVIRON[var]
            value = super().get_value(var, *args, **options)
        except (ValueError, OSError) as error:
            raise BadRequest(f"The setting {var} cannot be read: {error}.") from None
        # A key must be the same key whether it comes from a variable or from a file that ends with a newline.
        return value.strip() if isinstance(value, str) else value

    def days(self, var: str) -> int | None:
        text = self.str(var, "")
        if text and not (text.isdecimal() and len(text) < 6 and int(text)):
            raise BadRequest(f"{var} must be a whole number of days, from 1 to 99999. Unset, all is kept.")
        return int(text) if text else None

    def proxy_url(self, var: str) -> str:
        url: str = self.str(var, "")
        with suppress(ValueError):
            parts = urlsplit(url)
            if not url or (parts.scheme == "http" and parts.hostname and parts.port and parts.path in ("", "/")):
                return url
        raise BadRequest(f"{var} must be http://HOST:PORT or http://USER:PASSWORD@HOST:PORT.")


env = Variables()

HOME_DIR = prepare_home(Path(env.str("EVERDICT_HOME", "") or ".everdict"))
DATABASE_URL: str = env.str("EVERDICT_DATABASE_URL", "")
REDIS_URL: str = env.str("EVERDICT_REDIS_URL", "")
FLEET = bool(REDIS_URL)

if FLEET and not (DATABASE_URL and env.str("EVERDICT_SECRET_KEY", "")):
    raise BadRequest(
        "With EVERDICT_REDIS_URL, also set EVERDICT_DATABASE_URL and EVERDICT_SECRET_KEY, the same for every process."
    )
SECRET_KEY: str = env.str("EVERDICT_SECRET_KEY", "") or stored_secret_key(HOME_DIR)
SECRET_KEY_FALLBACKS: list[str] = list(filter(None, [env.str("EVERDICT_SECRET_KEY_FALLBACK", "")]))
METRICS_TOKEN: str = env.str("EVERDICT_METRICS_TOKEN", "")
MCP_LISTS_ALL = listing.lists_all(env.str(listing.VARIABLE, ""), listing.VARIABLE)
KEEP_DAYS = {what: env.days(f"EVERDICT_KEEP_{what.upper()}_DAYS") for what in ("scorecards", "traces", "uploads")}

# None leaves it to the way everdict runs: allowed on a laptop, refused on a server.
LOCAL_RUNTIME_CHOICE: bool | None = env.bool("EVERDICT_ALLOW_LOCAL_RUNTIME", None)
ALLOW_LOCAL_RUNTIME = not FLEET if LOCAL_RUNTIME_CHOICE is None else LOCAL_RUNTIME_CHOICE
# `serve` sets this where the operator has made no choice.
LOCAL_RUNTIME_NEEDS_ONE_WORKSPACE = False
SECRETS_FROM_ENVIRONMENT = False
OUTBOUND_ALLOW: list[str] = env.list("EVERDICT_OUTBOUND_ALLOW", default=[])
OUTBOUND_PROXY: str = env.proxy_url("EVERDICT_OUTBOUND_PROXY")
LEASE_SEC: float = max(2, env.int("EVERDICT_LEASE_SEC", 20))

DATABASES: dict[str, dict[str, Any]] = {
    "default": env.db_url_config(DATABASE_URL)
    if DATABASE_URL
    else {"ENGINE": "django.db.backends.sqlite3", "NAME": HOME_DIR / "everdict.sqlite3"}
}
if DATABASES["default"].get("ENGINE") == "django.db.backends.sqlite3":
    DATABASES["default"]["CONN_MAX_AGE"] = None
    DATABASES["default"]["OPTIONS"] = {
        # A deferred transaction that later writes fails at once with "database is locked".
        "transaction_mode": "IMMEDIATE",
        "timeout": 60,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL",
    }
elif DATABASES["default"].get("ENGINE") == "django.db.backends.postgresql":
    DATABASES["default"]["CONN_HEALTH_CHECKS"] = True
    DATABASES["default"]["OPTIONS"] = {
        "pool": {"min_size": 1, "max_size": env.int("EVERDICT_DATABASE_POOL", 10), "timeout": 15},
        # A frozen worker must lose its row locks before other workers' leases run out.
        "options": "-c idle_in_transaction_session_timeout=10s",
        **DATABASES["default"].get("OPTIONS", {}),
    }
else:
    raise BadRequest("EVERDICT_DATABASE_URL must start with postgres:// or sqlite://.")

STORAGES: dict[str, dict[str, Any]] = {
    "default": {
        "BACKEND": "django.core.files.storage.FileSystemStorage",
        "OPTIONS": {"location": HOME_DIR / "objects", "allow_overwrite": True},
    },
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
STORAGE_URL: str = env.str("EVERDICT_STORAGE_URL", "")
if STORAGE_URL:
    _bucket, _, _prefix = STORAGE_URL.removeprefix("s3://").partition("/")
    if not (STORAGE_URL.startswith("s3://") and _bucket):
        raise BadRequest("EVERDICT_STORAGE_URL must be s3://BUCKET or s3://BUCKET/PREFIX.")
    if not find_spec("storages"):
        raise BadRequest("EVERDICT_STORAGE_URL needs the S3 libraries: pip install 'everdict[s3]'")
    STORAGES["default"] = {
        "BACKEND": "everdict.storage.buckets.BucketStorage",
        "OPTIONS": {"bucket_name": _bucket, "location": _prefix.strip("/")},
    }

CACHES = {"default": {"BACKEND": "django.core.cache.backends.filebased.FileBasedCache", "LOCATION": HOME_DIR / "cache"}}

INSTALLED_APPS = [
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "everdict",
    "ingest",
    "scorecards",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "everdict.workspaces.passwords.remember_browsers",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
ROOT_URLCONF = "config.urls"
# Every route needs a key or a login, and no link is built from the Host header.
ALLOWED_HOSTS = ["*"]
PUBLIC_URL: str = env.str("EVERDICT_PUBLIC_URL", "").rstrip("/")
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL] if PUBLIC_URL else []
# Browsers share cookies between ports, and two projects may be served on one machine.
SESSION_COOKIE_NAME = "everdict" if FLEET else f"everdict-{zlib.crc32(bytes(HOME_DIR)):x}"
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = PUBLIC_URL.startswith("https:")
AUTHENTICATION_BACKENDS = ["everdict.workspaces.passwords.LimitedGuesses"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True
TIME_ZONE = "UTC"
USE_I18N = False

LOG_LEVEL: str = env.str("EVERDICT_LOG_LEVEL", "WARNING").upper()
if LOG_LEVEL not in ("DEBUG", "INFO", "WARNING", "ERROR"):
    raise BadRequest("EVERDICT_LOG_LEVEL must be debug, info, warning or error.")
LOG_FORMAT: str = env.str("EVERDICT_LOG_FORMAT", "text").lower()
if LOG_FORMAT not in ("text", "json"):
    raise BadRequest("EVERDICT_LOG_FORMAT must be text or json.")
_JSON_LINES = {"()": "scorecards.operations.logs.JsonLines"} if LOG_FORMAT == "json" else None
_PLAIN_LINES = "everdict.core.terminal.PlainLines"
LOGGING: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "stderr": _JSON_LINES or {"class": _PLAIN_LINES, "format": "%(asctime)s %(levelname)s %(name)s: %(message)s"},
        "banner": _JSON_LINES or {"class": _PLAIN_LINES, "format": "%(message)s"},
    },
    "handlers": {name: {"class": "logging.StreamHandler", "formatter": name} for name in ("stderr", "banner")},
    "root": {"handlers": ["stderr"], "level": LOG_LEVEL},
    "loggers": {
        "django.request": {"level": "ERROR"},
        # At INFO it would report every tick of beat.
        "celery": {"level": "WARNING" if LOG_LEVEL == "INFO" else LOG_LEVEL},
        # At DEBUG it would print signed requests.
        "botocore": {"level": "WARNING"},
        # It warns of each retry, and does not say whose request that was. The caller reports the failure.
        "urllib3": {"level": "DEBUG" if LOG_LEVEL == "DEBUG" else "ERROR"},
        "everdict.banner": {"handlers": ["banner"], "level": "INFO", "propagate": False},
    },
}

# docs/architecture.md gives the reason for each Celery setting.
CELERY_IMPORTS = ["scorecards.tasks"]
CELERY_TASK_DEFAULT_QUEUE = "control"
CELERY_TASK_ACKS_LATE = False
CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_PUBLISH_RETRY_POLICY = {"max_retries": 1}
CELERY_RESULT_EXPIRES = 7 * 24 * 3600
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_WORKER_REDIRECT_STDOUTS = False
CELERY_BEAT_SCHEDULE = {
    name: {"task": f"scorecards.{name}", "schedule": seconds, "options": {"expires": max(10, seconds)}}
    for name, seconds in {"reconcile": 2.0, "drain_outbox": 2.0, "do_chores": 5.0}.items()
}
CELERY_BROKER_URL = REDIS_URL or "memory://localhost/"
CELERY_RESULT_BACKEND = REDIS_URL or "cache+memory://"
CELERY_RESULT_BACKEND_TRANSPORT_OPTIONS = {"retry_policy": {"max_retries": 1}}
# Each release has queues of its own, so during an upgrade an older worker never takes work that it cannot read.
# What was left in the older queues is sent again by the reconciler.
CELERY_BROKER_TRANSPORT_OPTIONS = {"global_keyprefix": "everdict-0.2:"} if FLEET else {"polling_interval": 0.01}
CELERY_WORKER_DISABLE_PREFETCH = FLEET
CELERY_WORKER_PREFETCH_MULTIPLIER = 1 if FLEET else 0

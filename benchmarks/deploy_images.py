"""The images that the deployments need, built with no registry and no network inside the engine."""

import hashlib
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.testbed import call

ROOT = Path(__file__).parents[1]
CACHE = ROOT / ".venv/deploy"
BASE, POSTGRES = "everdict-deploy/base:1", "everdict-deploy/postgres:2"
REDIS = BASE

_SOURCES = ("config", "everdict", "ingest", "judges", "runners", "scorecards", "deploy")
_FILES = ("LICENSE", "README.md", "pyproject.toml", "requirements.txt", ".dockerignore")
# Debian's PostgreSQL, behind the variables and the data folder of the official image.
_POSTGRES = rf"""FROM {BASE}
RUN ln -sf /usr/lib/postgresql/*/bin/* /usr/local/bin && install -d -o postgres -m 700 /var/lib/postgresql/data
USER postgres
ENV PGDATA=/var/lib/postgresql/data
CMD if [ ! -e $PGDATA/PG_VERSION ]; then \
      echo "$POSTGRES_PASSWORD" >/tmp/password && \
      initdb --no-sync -U "$POSTGRES_USER" --pwfile /tmp/password -A scram-sha-256 -E UTF8 && \
      echo 'host all all all scram-sha-256' >>$PGDATA/pg_hba.conf && \
      echo "CREATE DATABASE $POSTGRES_USER" | postgres --single postgres; \
    fi && exec postgres -k /tmp -c 'listen_addresses=*'
"""


def _exists(image: str) -> bool:
    return bool(call("docker", "images", "--quiet", image).strip())


def _build_base() -> None:
    archive, draft = CACHE / "base.tar", CACHE / "base.part"
    if not archive.exists():
        options = ["--variant=essential", "--format=tar", "--include=python3-venv,git,postgresql,redis-server"]
        options += [f"--dpkgopt=path-exclude=/usr/share/{folder}/*" for folder in ("doc", "locale")]
        call("unshare", "--mount", "mmdebstrap", *options, "bookworm", draft)
        draft.rename(archive)
    call(
        "docker", "import", "--change=ENV LANG=C.UTF-8 PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", archive, BASE
    )


def _wheels(source: Path) -> Path:
    """The base is Debian 12, so this needs Python 3.11 too."""
    folder = CACHE / f"wheels-{_digest([source / 'requirements.txt', source / 'pyproject.toml'])}"
    if not folder.exists():
        draft = tempfile.mkdtemp(dir=CACHE)
        # Debian's is 3.11.2, on which redis also needs async-timeout.
        wanted = ["--constraint", source / "requirements.txt", "hatchling", "async-timeout", f"{source}[s3]"]
        call(sys.executable, "-m", "pip", "wheel", "--quiet", "--wheel-dir", draft, *wanted)
        next(Path(draft).glob("everdict-*")).unlink()
        Path(draft).rename(folder)
    return folder


def _digest(files: list[Path]) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:12]


def build_services() -> None:
    CACHE.mkdir(parents=True, exist_ok=True)
    if not _exists(BASE):
        _build_base()
    if not _exists(POSTGRES):
        call("docker", "build", "--tag", POSTGRES, "-", stdin=_POSTGRES)


def build() -> str:
    """The name of everdict's image, which is built again only if its sources have changed."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder)
        for name in _SOURCES:
            left_out = shutil.ignore_patterns("__pycache__", "chart", "compose.yaml", ".env")
            shutil.copytree(ROOT / name, source / name, ignore=left_out)
        for name in _FILES:
            shutil.copy(ROOT / name, source)
        image = f"everdict-deploy/everdict:{_digest(sorted(path for path in source.rglob('*') if path.is_file()))}"
        if not _exists(image):
            shutil.copytree(_wheels(source), source / "deploy/wheels", dirs_exist_ok=True)
            arguments = [f"--build-arg=BASE={BASE}", "--build-arg=PIP_NO_INDEX=1"]
            arguments += ["--quiet", "--force-rm", f"--file={source}/deploy/Dockerfile", f"--tag={image}"]
            call("docker", "build", *arguments, source)
    return image


def remove() -> None:
    images = call("docker", "images", "--format={{.Repository}}:{{.Tag}}", "everdict-deploy/*").split()
    subprocess.run(["docker", "rmi", *images], capture_output=True)

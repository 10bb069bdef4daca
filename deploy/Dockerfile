# From the repository's root: docker build --file deploy/Dockerfile --tag everdict:0.2.0 .
# BASE needs Python 3.11 or newer with venv, and either git or apt.
ARG BASE=python:3.12-slim

FROM ${BASE} AS build
ARG PIP_NO_INDEX=0
ENV PIP_FIND_LINKS=/source/deploy/wheels PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
RUN python3 -m venv /opt/everdict
WORKDIR /source
# The dependencies come first, so that a change to the code does not install them again.
COPY pyproject.toml requirements.txt ./
COPY deploy/wheels deploy/wheels
RUN python3 -c 'import tomllib; project = tomllib.load(open("pyproject.toml", "rb"))["project"]; \
print(*project["dependencies"], *project["optional-dependencies"]["s3"], sep="\n")' >needed.txt \
    && /opt/everdict/bin/pip install --quiet --constraint requirements.txt --requirement needed.txt
COPY . .
RUN /opt/everdict/bin/pip install --quiet --no-deps .

FROM ${BASE}
RUN command -v git || (apt-get update && apt-get install -y --no-install-recommends git && rm -rf /var/lib/apt/lists/*)
RUN useradd --uid 10001 --user-group --home-dir /tmp everdict && install -d -o 10001 -g 10001 -m 700 /data
COPY --from=build /opt/everdict /opt/everdict
ENV PATH=/opt/everdict/bin:$PATH EVERDICT_HOME=/data EVERDICT_LOG_FORMAT=json PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /tmp
EXPOSE 8000
ENTRYPOINT ["everdict"]
CMD ["serve", "--host", "0.0.0.0"]

"""These shapes say what is in a sandbox when the agent starts."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator

from everdict.schemas.base import Command, RelativePath, Seconds, Shape, Text, VariableName
from everdict.schemas.harnesses import Environment
from everdict.schemas.patterns import matching
from everdict.schemas.registry import UploadedFile
from everdict.schemas.runtimes import Image, Network, Resources


def _outside_git(path: str) -> str:
    if ".git" in path.lower().split("/"):
        raise ValueError(f"{path!r} is inside .git")
    return path


RepoPath = Annotated[RelativePath, AfterValidator(_outside_git)]
AbsolutePath = Annotated[str, matching(r"^/[^\n]*$", "a path that starts with /", max_length=1000)]


class PromptEnvironment(Shape):
    """Nothing is seeded: the task is all that the agent gets."""

    kind: Literal["prompt"]


class RepoSource(Shape):
    git: Text | None = Field(default=None, max_length=2000, description="The repository's URL.")
    ref: Text = matching(
        r"^\w[\w./@+-]*$",
        "a commit id, a tag or a branch",
        default="HEAD",
        description="A full commit id, a tag or a branch.",
    )
    token_secret: VariableName | None = Field(default=None, description="Used by the worker, never by the agent.")
    files: dict[RepoPath, Text] | None = None
    path: AbsolutePath | None = Field(default=None, description="A folder that is already in the image.")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if [self.git, self.files, self.path].count(None) != 2:
            raise ValueError("give one of 'git', 'files' and 'path'")
        if self.git is None and (self.ref != "HEAD" or self.token_secret):
            raise ValueError("'ref' and 'tokenSecret' go with 'git'")
        return self


class RepoEnvironment(Shape):
    """The working directory is a git repository with one commit."""

    kind: Literal["repo"]
    source: RepoSource
    setup: list[Command] = []


class HarborContainer(Shape):
    build: list[UploadedFile] = Field(default=[], description="The Dockerfile and its context.")
    build_timeout_sec: Seconds = 600
    files: list[UploadedFile] = Field(default=[], description="Copied into the working directory.")
    workdir: AbsolutePath | None = None
    user: Text | None = None


class HarborArtifact(Shape):
    source: Text = Field(min_length=1)
    exclude: list[Text] = []


class HarborCollector(Shape):
    command: Text
    timeout_sec: Seconds = 60


class HarborVerifier(HarborContainer):
    """A second container for the tests, which gets nothing of the agent's but the artifacts."""

    image: Image | None = None
    resources: Resources | None = None
    network: Network | None = None
    has_tests: bool = Field(default=False, description="Its image already holds /tests.")
    artifacts: list[HarborArtifact] = []
    collectors: list[HarborCollector] = Field(default=[], description="They run before the artifacts are taken.")


class HarborEnvironment(HarborContainer):
    """A Harbor task, as `dataset.harbor` reads it."""

    kind: Literal["harbor"]
    variables: Environment = {}
    tests: list[UploadedFile] = []
    solution: list[UploadedFile] = []
    solution_variables: Environment = {}
    verifier: HarborVerifier | None = None
    unsupported: list[str] = Field(default=[], description="Why the task is refused if a scorecard selects it.")


class BrowserEnvironment(Shape):
    """A fresh headless Chromium, which the agent drives over the DevTools protocol."""

    kind: Literal["browser"]
    start_url: Text = Field(default="about:blank", min_length=1, description="A URL, or one of `harness.files`.")


def _kind(value: Any) -> str:
    return f"<{value.get('kind') if isinstance(value, dict) else getattr(value, 'kind', '')}>"


CaseEnvironment = Annotated[
    Annotated[PromptEnvironment, Tag("<prompt>")]
    | Annotated[RepoEnvironment, Tag("<repo>")]
    | Annotated[BrowserEnvironment, Tag("<browser>")]
    | Annotated[HarborEnvironment, Tag("<harbor>")],
    Discriminator(
        _kind, custom_error_type="kind", custom_error_message="its kind should be 'prompt', 'repo' or 'browser'"
    ),
]

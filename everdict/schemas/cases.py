"""These shapes describe a dataset and its cases."""

from string import ascii_uppercase
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from everdict.core import limits
from everdict.core.text import as_text
from everdict.schemas.base import Name, Seconds, Shape, Text
from everdict.schemas.environments import CaseEnvironment
from everdict.schemas.harnesses import Environment
from everdict.schemas.registry import NewVersion, UploadedFile
from everdict.schemas.runtimes import Capability, Image, Network, Resources
from everdict.schemas.scores import GraderSpec

CaseId = Annotated[Text, Field(min_length=1, max_length=limits.CASE_ID_CHARS)]
OperatingSystem = Literal["linux", "windows", "macos"]
CHOICE_LETTERS = ascii_uppercase
Answer = str | list[Any] | dict[str, Any]


class ChatMessage(Shape):
    """A message in the form of OpenAI's chat API. Its other keys, such as `tool_calls`, are kept as they are."""

    model_config = ConfigDict(extra="allow")

    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: Text = ""


def transcript(messages: list[dict[str, Any]]) -> str:
    """Returns the conversation as one text, in which each message follows its role."""
    return "\n\n".join(f"{message['role']}: {message['content']}" for message in messages)


def _scalars_as_text(expected: Any) -> Any:
    """An answer that is a number or a boolean is text, alone or in a list. Inside JSON it keeps its type."""
    if isinstance(expected, list):
        return [item if isinstance(item, list | dict) else as_text(item) for item in expected] or None
    return as_text(expected) if isinstance(expected, int | float) else expected


class Placement(Shape):
    os: OperatingSystem | None = None
    capabilities: list[Capability] = Field(default=[], max_length=50)


class Milestone(Shape):
    id: Name
    description: Text


Expected = Annotated[Answer | None, BeforeValidator(_scalars_as_text)]


class ScriptedTurn(Shape):
    content: Text
    expected: Expected = Field(default=None, description="Of the agent's reply to this turn.")


class EvalCase(Shape):
    id: CaseId
    task: Text = Field(description="The task. In a conversation, the text of the newest message.")
    expected: Expected = Field(
        default=None, description="A list holds acceptable answers. An object is compared as JSON."
    )
    # Factories, because pydantic deep-copies a plain default, and cases are read by the million.
    choices: list[Text] = Field(default_factory=list, max_length=len(CHOICE_LETTERS))
    messages: list[ChatMessage] = Field(default_factory=list, description="The conversation, which ends in the task.")
    turns: list[ScriptedTurn] = Field(default_factory=list, description="What the user says after the task.")
    first_expected: Expected = Field(default=None, description="Of the reply to the task, if more turns follow.")
    vars: dict[str, Text] = Field(default_factory=dict)
    tags: list[Text] = Field(default_factory=list)
    env: CaseEnvironment | None = None
    milestones: list[Milestone] = Field(default_factory=list)
    graders: list[GraderSpec] = Field(default_factory=list)
    timeout_sec: Seconds | None = None
    image: Image | None = None
    placement: Placement | None = None
    resources: Resources | None = None
    network: Network | None = None

    @property
    def expected_text(self) -> str | None:
        """Returns the expected answer for a placeholder, a judge, an export or a page. A list or an object is JSON."""
        return None if self.expected is None else as_text(self.expected)

    @property
    def acceptable_answers(self) -> list[Answer]:
        """Returns each answer that is right. One that is not text is a JSON value."""
        if self.expected is None:
            return []
        return self.expected if isinstance(self.expected, list) else [self.expected]

    @property
    def expected_by_turn(self) -> dict[int, Answer]:
        """Returns the answers that single turns expect. The task is turn 1, and `expected` is for the last reply."""
        answers = [self.first_expected, *(turn.expected for turn in self.turns)]
        return {number: answer for number, answer in enumerate(answers, 1) if answer is not None}

    @property
    def prompt(self) -> str:
        """Returns the task as an agent is given it, with the lettered choices under it unless it lists them itself."""
        if not self.choices:
            return self.task
        lettered = list(zip(CHOICE_LETTERS, self.choices, strict=False))
        if all(any(f"{letter}{mark} {choice}" in self.task for mark in ".):") for letter, choice in lettered):
            return self.task
        lines = [f"{letter}. {choice}" for letter, choice in lettered]
        return "\n".join([self.task.rstrip(), "", *lines])

    @property
    def conversation(self) -> list[dict[str, Any]]:
        """Returns the messages that an agent is given. The last holds the prompt, and a plain task is one message."""
        messages = [message.model_dump() for message in self.messages] or [{"role": "user"}]
        messages[-1]["content"] = self.prompt
        return messages

    @property
    def whole_task(self) -> str:
        """Returns all that the agent was asked, as one text for a judge or a page."""
        return transcript(self.conversation) if self.messages else self.prompt

    @property
    def variables(self) -> Environment:
        """Returns the variables that every command in the case's sandbox gets."""
        return self.env.variables if self.env and self.env.kind == "harbor" else {}


class Columns(Shape):
    """The column that holds each part of a case."""

    id: Text | None = None
    task: Text | None = None
    expected: Text | None = None
    choices: Literal[False] | Annotated[list[Text], Field(min_length=2, max_length=26)] | Text | None = Field(
        default=None, description="One column, or one for each choice. With `false`, no column holds choices."
    )
    turns: Literal[False] | Text | None = Field(default=None, description="With `false`, no column holds turns.")
    tags: Text | None = None
    image: Text | None = None


class DatasetContent(Shape):
    file: UploadedFile | None = None
    cases: list[dict[str, Any]] | None = None
    harbor: list[UploadedFile] | None = Field(default=None, description="Every file of a folder of Harbor tasks.")
    env: Environment = Field(default={}, description="The values that `${VAR}` in a Harbor task may read.")
    fields: Columns = Field(default_factory=Columns)
    sheet: Text | None = Field(default=None, description="The sheet of an xlsx file that has several.")
    description: Text | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if [self.file, self.cases, self.harbor].count(None) != 2:
            raise ValueError("give either 'file', 'cases' or 'harbor'")
        if self.env and self.harbor is None:
            raise ValueError("'env' goes with 'harbor'")
        if self.sheet is not None and not (self.file and self.file.path.lower().endswith(".xlsx")):
            raise ValueError("'sheet' goes with an xlsx file")
        if self.harbor is not None and self.fields != Columns():
            raise ValueError("'fields' names columns, which Harbor tasks do not have")
        return self


class InlineDataset(DatasetContent):
    id: Name | None = None


class DatasetRegistration(DatasetContent):
    id: Name
    version: NewVersion


class DatasetDocument(Shape):
    """What the registry keeps of a dataset. The cases themselves are rows."""

    description: str | None = None
    case_count: int
    cases_digest: str

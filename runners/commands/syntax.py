"""This module parses a shell script into its statements, their pipelines, and the commands in those."""

import re
from dataclasses import dataclass, field
from typing import Literal

from runners.commands.scanner import Operator, Token, Word

ASSIGNMENT = re.compile(r"\w+=.*", re.S)
_CASE_ENDS = (";;", ";&", ";;&")
_SEPARATORS = (";", "&", "\n")
_COMMAND_ENDS = ("", "&&", "||", "|", "|&", ")", *_SEPARATORS, *_CASE_ENDS)
_CLOSERS = ("", ")", "}", "then", "elif", "else", "fi", "do", "done", "esac", *_CASE_ENDS)

Role = Literal["condition", "loop", "body", "function"]


@dataclass
class Command:
    """A compound command, such as a loop, has `blocks`. Its `words` then leave out what is in them."""

    start: int
    end: int = 0
    words: list[Word] = field(default_factory=list)
    blocks: list[tuple[Role, list["Statement"]]] = field(default_factory=list)

    @property
    def program(self) -> str:
        return self.words[0].text if self.words and not self.blocks else ""

    @property
    def only_assigns(self) -> bool:
        return not self.blocks and bool(self.words) and all(ASSIGNMENT.fullmatch(word.text) for word in self.words)


@dataclass
class Pipeline:
    negated: bool
    commands: list[Command]


@dataclass
class Statement:
    """A statement is one or more pipelines, with `&&` or `||` between them."""

    pipelines: list[Pipeline]
    operators: list[str]
    background: bool = False

    @property
    def first(self) -> Command:
        return self.pipelines[0].commands[0]

    @property
    def last(self) -> Command:
        return self.pipelines[-1].commands[-1]


def statements_of(tokens: list[Token]) -> list[Statement]:
    """Returns no statements for a script with broken syntax. The shell reports that better when it runs."""
    try:
        return _Parser(tokens).block("")
    except ValueError:
        return []


def _as_syntax(token: Token) -> str:
    is_unquoted = token.end - token.start == len(token.text)
    return token.text if is_unquoted else "word"


class _Parser:
    def __init__(self, tokens: list[Token]) -> None:
        self._tokens = tokens
        self._texts = [*map(_as_syntax, tokens), ""]
        self._at = 0

    @property
    def _next(self) -> str:
        """Returns the next token's text if it is an operator or could be a keyword, and "" at the end."""
        return self._texts[self._at]

    def _take(self) -> Token:
        if not self._next:
            raise ValueError
        self._at += 1
        return self._tokens[self._at - 1]

    def _accept(self, *texts: str) -> bool:
        return self._next in texts and bool(self._take())

    def _skip_lines(self) -> None:
        while self._accept("\n"):
            pass

    def block(self, *closers: str) -> list[Statement]:
        """Reads the statements before one of the `closers`, and leaves that closer unread."""
        statements = []
        self._skip_lines()
        while self._next not in _CLOSERS:
            statements.append(self._statement())
            self._accept(*_SEPARATORS)
            self._skip_lines()
        if self._next not in closers:
            raise ValueError
        return statements

    def _statement(self) -> Statement:
        statement = Statement([self._pipeline()], [])
        while self._next in ("&&", "||"):
            statement.operators.append(self._take().text)
            self._skip_lines()
            statement.pipelines.append(self._pipeline())
        statement.background = self._next == "&"
        return statement

    def _pipeline(self) -> Pipeline:
        pipeline = Pipeline(self._accept("!"), [self._command()])
        while self._accept("|", "|&"):
            self._skip_lines()
            pipeline.commands.append(self._command())
        return pipeline

    def _command(self) -> Command:
        if self._next in _COMMAND_ENDS:
            raise ValueError
        command = Command(self._tokens[self._at].start)
        self._read_compound(command)
        while self._next not in _COMMAND_ENDS and not (command.blocks and self._next in _CLOSERS):
            if self._accept("("):
                self._read_parentheses(command)
            else:
                self._read_word(command)
        command.end = self._tokens[self._at - 1].end
        return command

    def _read_word(self, command: Command) -> None:
        if not isinstance(token := self._take(), Operator):
            command.words.append(token)

    def _read_through(self, command: Command, closer: str) -> None:
        while not self._accept(closer):
            self._read_word(command)

    def _read_block(self, command: Command, role: Role, *closers: str) -> str:
        command.blocks.append((role, self.block(*closers)))
        return self._take().text

    def _read_parentheses(self, command: Command) -> None:
        """Empty parentheses define a function. Others, such as those of `<(...)`, hold part of a word."""
        if self._accept(")"):
            self._read_function(command)
            return
        while not self._accept(")"):
            if self._take().text == "(":
                self._read_parentheses(command)

    def _is_arithmetic(self) -> bool:
        """Bash's `((1 + 2))` closes both parentheses at once, unlike the subshells of `((a); b)`."""
        if self._texts[self._at : self._at + 2] != ["(", "("]:
            return False
        if self._tokens[self._at].end != self._tokens[self._at + 1].start:
            return False
        depth = 0
        for at in range(self._at + 1, len(self._tokens) - 1):
            if isinstance(token := self._tokens[at], Operator):
                depth += {"(": 1, ")": -1}.get(token.text, 0)
            if depth == 0:
                return self._tokens[at + 1] == Operator(")", token.end, token.end + 1)
        return False

    def _read_compound(self, command: Command) -> None:
        if self._is_arithmetic():
            return
        if self._accept("(", "{"):
            self._read_block(command, "body", ")", "}")
        elif self._accept("if"):
            self._read_if(command)
        elif self._accept("while", "until"):
            self._read_block(command, "condition", "do")
            self._read_block(command, "loop", "done")
        elif self._accept("for"):
            self._read_through(command, "do")
            self._read_block(command, "loop", "done")
        elif self._accept("case"):
            self._read_case(command)
        elif self._accept("function"):
            self._take()
            if self._next != "(":
                self._read_function(command)
        elif self._next == "[[":
            self._read_through(command, "]]")

    def _read_function(self, command: Command) -> None:
        self._skip_lines()
        command.blocks.append(("function", [Statement([self._pipeline()], [])]))

    def _read_if(self, command: Command) -> None:
        keyword = "if"
        while keyword != "fi":
            if keyword != "else":
                self._read_block(command, "condition", "then")
            keyword = self._read_block(command, "body", "elif", "else", "fi")

    def _read_case(self, command: Command) -> None:
        self._read_through(command, "in")
        self._skip_lines()
        while not self._accept("esac"):
            self._read_through(command, ")")
            command.blocks.append(("body", self.block("esac", *_CASE_ENDS)))
            self._accept(*_CASE_ENDS)
            self._skip_lines()

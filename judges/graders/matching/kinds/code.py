"""A query, a command or a line of code. It must be whole, because one more clause changes what it does."""

import re
from dataclasses import dataclass
from typing import Self

from judges.graders.matching import stance
from judges.graders.matching.kinds.base import Comparison, Kind, unless
from judges.graders.matching.question import Question
from judges.graders.matching.reply import Reply
from judges.graders.matching.wording import without_fences

_SQL = re.compile(
    r"(?:select\s.{0,2000}?\bfrom\s|insert into\s|update \S+ set\s|delete from\s|(?:create|alter|drop) (?:table"
    r"|index|view)\s"
    r"|with \w+ as ?\()",
    re.IGNORECASE | re.DOTALL,
)
_CODE = re.compile(
    r"\w\((?!s\))[^()]{0,200}\)|==|=>|&&|^[a-z][\w.-]* (?:[\w./-]+ ){0,3}--?[a-zA-Z]|^(?:def|lambda|import) \w"
)
_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|--?[a-zA-Z]\w*|\w+|[<>=!&|]+|\S""")
_INTRODUCED = re.compile(r"\b(?:is|[Uu]se|[Rr]un) (.+)")
_INLINE = re.compile(r"`([^`\n]+)`")


@dataclass
class Code(Kind):
    name = "code"

    text: str
    is_sql: bool

    @classmethod
    def recognise(cls, expected: str, question: Question) -> Self | None:
        text = without_fences(expected).strip()
        # "Select a plan from the menu" is a sentence.
        is_sql = bool(_SQL.match(text)) and not re.match(r"Select .*\b(?:the|a|an|your)\b", text[:200])
        return cls(text, is_sql) if is_sql or _CODE.search(text[:2000]) else None

    def compare(self, reply: Reply) -> Comparison:
        if reply.code_blocks:
            return Comparison(self._is_same(reply.code_blocks[-1]), reply.code_blocks[-1])
        for form in [*reply.bare_forms, reply.prose.partition(": ")[2], reply.prose.partition(":\n")[2]]:
            if self._is_same(form):
                return Comparison(True, form.strip())
        for sentence in reversed(reply.sentences):
            if spans := list(_INLINE.finditer(sentence)):
                # Shorter spans name a table or an option.
                span = max(spans, key=lambda one: len(one[1]))
                return unless(stance.objection(sentence.lower(), *span.span()), self._is_same(span[1]), span[1])
        last = reply.statement if reply.mark else reply.sentences[-1]
        if introduced := _INTRODUCED.search(last):
            return unless(
                stance.objection(last.lower(), *introduced.span(1)), self._is_same(introduced[1]), introduced[1]
            )
        return Comparison(False)

    def _is_same(self, code: str) -> bool:
        return self._tokens(code) == self._tokens(self.text)

    def _tokens(self, code: str) -> list[str]:
        tokens = _TOKEN.findall(code.strip().removesuffix(".").strip("`").rstrip("; \n"))
        if self.is_sql:
            return [token if token[0] in "'\"" else token.lower() for token in tokens]
        return [f"'{token[1:-1]}'" if token[0] == '"' else token for token in tokens]

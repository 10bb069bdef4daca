"""Routes a support ticket to a team. A larger stand-in model knows more words, and a prompt can teach it others."""

import json
import re
import sys
from pathlib import Path

CLUES = {
    "billing": ["refund", "invoice", "charged", "card", "receipt", "renewal"],
    "shipping": ["delivery", "parcel", "tracking", "courier", "arrived", "warehouse"],
    "account": ["password", "login", "email", "username", "locked", "profile"],
}
WORDS_KNOWN = {"small": 2, "medium": 5, "large": 6}


def ask(model, prompt, ticket):
    """To compare real models, call yours here."""
    clues = {team: words[: WORDS_KNOWN[model]] for team, words in CLUES.items()}
    for team, taught in re.findall(r"(\w+): ([^.]+)", prompt):
        clues[team] += taught.split(", ")
    words = re.findall(r"\w+", ticket.lower())
    return next((team for team, known in clues.items() if set(known) & set(words)), "unsure")


model, prompt, ticket = sys.argv[1:]
answer = ask(model, prompt, ticket)
usage = {"inputTokens": len(f"{prompt} {ticket}") // 4, "outputTokens": 2}
Path("everdict-trace.json").write_text(json.dumps([{"kind": "llm_call", "model": model, "cost": usage}]))
print(answer)

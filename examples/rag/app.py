"""A small RAG app. Shared words stand in for a vector search, and the best sentence for a model's answer."""

import json
import re
from pathlib import Path

ARTICLES = json.loads(Path(__file__).with_name("articles.json").read_text())


def keywords(text):
    return set(re.findall(r"[a-z]{4,}", text.lower()))


def answer(question):
    def shared(text):
        return len(keywords(question) & keywords(text))

    found = sorted((name for name in ARTICLES if shared(ARTICLES[name])), key=lambda name: -shared(ARTICLES[name]))
    documents = [{"id": name, "text": ARTICLES[name]} for name in found[:2]]
    sentences = [sentence for document in documents for sentence in document["text"].split(". ")]
    return {"answer": max(reversed(sentences), key=shared, default="I do not know."), "documents": documents}

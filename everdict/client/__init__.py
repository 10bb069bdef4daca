"""This package is a typed client of the REST API, which docs/api.md describes."""

from everdict.client.api import Client
from everdict.client.connection import connect
from everdict.client.eval_file import Eval, load_eval, load_judges

__all__ = ["Client", "Eval", "connect", "load_eval", "load_judges"]

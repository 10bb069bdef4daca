from everdict.models.callbacks import Callback
from everdict.models.installation import Installation
from everdict.models.registry import Blob, Case, Entry
from everdict.models.sign_ins import SignInAttempt
from everdict.models.workspaces import ApiKey, Membership, Runner, Secret, Workspace

__all__ = [
    "ApiKey",
    "Blob",
    "Callback",
    "Case",
    "Entry",
    "Installation",
    "Membership",
    "Runner",
    "Secret",
    "SignInAttempt",
    "Workspace",
]

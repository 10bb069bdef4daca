from everdict.models.installation import Callback, Installation
from everdict.models.registry import Blob, Case, Entry
from everdict.models.workspaces import ApiKey, Membership, Runner, Secret, SignInAttempt, Workspace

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

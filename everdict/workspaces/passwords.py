"""Checking a password, for the dashboard and the admin alike, with a limit on guesses that all servers share."""

from datetime import timedelta
from typing import Any

from django.contrib.auth.backends import ModelBackend
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.utils import timezone
from django.utils.crypto import salted_hmac

from everdict.models import SignInAttempt

_GUESSES, _MINUTES = 10, 15


class LimitedGuesses(ModelBackend):
    """By name and not by address, since behind a proxy every visitor has the same one."""

    def authenticate(
        self, request: HttpRequest | None, username: str | None = None, password: str | None = None, **more: Any
    ) -> Any:
        SignInAttempt.objects.filter(at__lt=timezone.now() - timedelta(minutes=_MINUTES)).delete()
        name = salted_hmac("sign-in", username or "", algorithm="sha256").hexdigest()
        # Stored before it is counted, so that guesses sent at once cannot all find room.
        attempt, attempts = SignInAttempt.objects.create(name=name), SignInAttempt.objects.filter(name=name)
        if attempts.count() > _GUESSES:
            attempt.delete()
            raise ValidationError(f"Too many wrong passwords for this name. Try again in {_MINUTES} minutes.")
        if user := super().authenticate(request, username, password, **more):
            attempts.delete()
        return user

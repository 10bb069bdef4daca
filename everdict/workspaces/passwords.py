"""This module checks a password, for the dashboard and the admin alike, with a limit on guesses that all servers share.

Wrong passwords make the next try wait. They count against whoever sent them, so that they cannot lock the owner out.
"""

import math
import secrets
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib.auth.backends import ModelBackend
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.crypto import salted_hmac

from everdict.core.text import counted
from everdict.models import SignInAttempt

_REMEMBERED_FOR = timedelta(minutes=15)
_FREE_GUESSES = 10
# This bounds a guesser who has many addresses.
_FREE_GUESSES_OF_ALL_ADDRESSES = 50
_LONGEST_WAIT_SEC = 60
_COOKIE_LIFE = timedelta(days=365)
_SIGNED_IN_AS = "everdict.signed_in_as"


class LimitedGuesses(ModelBackend):
    def authenticate(
        self, request: HttpRequest | None, username: str | None = None, password: str | None = None, **more: Any
    ) -> Any:
        SignInAttempt.objects.filter(at__lt=timezone.now() - _REMEMBERED_FOR).delete()
        allowances = _allowances(request, username or "")
        # They are stored before they are counted, so that guesses sent at once cannot all find room.
        attempts = [SignInAttempt.objects.create(name=name) for name in allowances]
        this_try = SignInAttempt.objects.filter(pk__in=[attempt.pk for attempt in attempts])
        if wait := max(_seconds_to_wait(attempt, allowances[attempt.name]) for attempt in attempts):
            this_try.delete()
            raise ValidationError(f"Too many wrong passwords for this name. Try again in {counted(wait, 'second')}.")
        if user := super().authenticate(request, username, password, **more):
            this_try.delete()
            SignInAttempt.objects.filter(name=attempts[0].name).delete()
            if request:
                request.META[_SIGNED_IN_AS] = username
        return user


def remember_browsers(respond: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """This middleware gives a browser the proof that it once knew a name's password. The proof signs nobody in."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = respond(request)
        if username := request.META.get(_SIGNED_IN_AS):
            response.set_signed_cookie(
                _cookie_name(username),
                secrets.token_hex(16),
                max_age=_COOKIE_LIFE,
                secure=settings.SESSION_COOKIE_SECURE,
                httponly=True,
                samesite="Lax",
            )
        return response

    return middleware


def _allowances(request: HttpRequest | None, username: str) -> dict[str, int]:
    """Returns the counts that a wrong password adds to, each with its free guesses. The first is the sender's own."""
    if request and (browser := request.get_signed_cookie(_cookie_name(username), None, max_age=_COOKIE_LIFE)):
        return {_digest("browser", browser): _FREE_GUESSES}
    address = request.META.get("REMOTE_ADDR", "") if request else ""
    return {
        _digest("address", f"{address} {username}"): _FREE_GUESSES,
        _digest("name", username): _FREE_GUESSES_OF_ALL_ADDRESSES,
    }


def _seconds_to_wait(attempt: SignInAttempt, free_guesses: int) -> int:
    """The wait doubles with each wrong password past the free ones."""
    others = SignInAttempt.objects.filter(name=attempt.name).exclude(pk=attempt.pk)
    times = list(others.values_list("at", flat=True))
    if len(times) < free_guesses:
        return 0
    wait = min(1 << (len(times) - free_guesses), _LONGEST_WAIT_SEC)
    return max(math.ceil(wait - (timezone.now() - max(times)).total_seconds()), 0)


def _cookie_name(username: str) -> str:
    """Django signs a cookie's name along with its value, so the proof for one name is no good for another."""
    return f"everdict-known-{_digest('cookie', username)[:24]}"


def _digest(purpose: str, text: str) -> str:
    return salted_hmac(f"sign-in {purpose}", text, algorithm="sha256").hexdigest()

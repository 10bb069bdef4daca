from django.db import models


class SignInAttempt(models.Model):
    """A password that is being checked, or that was wrong."""

    name = models.CharField(max_length=71, db_index=True, help_text="A digest, since it may be a mistyped password.")
    at = models.DateTimeField(auto_now_add=True, db_index=True)

    def __str__(self) -> str:
        return self.name

"""This module stores blobs in S3. Credentials, the region and the endpoint come from the usual `AWS_*` variables."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from boto3.exceptions import S3UploadFailedError
from botocore import exceptions
from botocore.config import Config
from storages.backends.s3 import S3Storage

from everdict.core.limits import MIB
from everdict.errors import EverdictError, StorageUnavailable


class BucketStorage(S3Storage):  # type: ignore[misc]
    """Its errors tell a store that is away from one that refuses."""

    def __init__(self, **options: Any) -> None:
        config = Config(
            signature_version="s3v4",
            connect_timeout=5,
            read_timeout=30,
            retries={"mode": "standard"},
            max_pool_connections=32,
            # Several S3-compatible stores do not know the checksums that AWS sends by default.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        # With no bound, a download is kept in memory whatever its size.
        super().__init__(client_config=config, max_memory_size=8 * MIB, **options)

    def _open(self, name: str, mode: str = "rb") -> Any:
        with _explained():
            # Opening again downloads it, so that no later read can fail with the library's own errors.
            return super()._open(name, mode).open()

    def _save(self, name: str, content: Any) -> Any:
        with _explained():
            return super()._save(name, content)

    def exists(self, name: str) -> Any:
        with _explained():
            return super().exists(name)

    def delete(self, name: str) -> None:
        with _explained():
            super().delete(name)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
        raise StorageUnavailable(f"The object store cannot be reached ({type(error).__name__}).") from error
    except exceptions.ClientError as error:
        status, code = error.response["ResponseMetadata"]["HTTPStatusCode"], error.response["Error"].get("Code")
        if status == 429 or status >= 500:
            raise StorageUnavailable(f"The object store answered {status}.") from error
        raise EverdictError(f"The object store refused ({code}). Check the bucket and the AWS_* settings.") from error
    except (exceptions.BotoCoreError, S3UploadFailedError) as error:
        raise EverdictError(f"The object store cannot be used: {error}") from error

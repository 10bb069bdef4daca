"""Every shape that users send or get is one pydantic model here, used for validation, storage, digests and OpenAPI."""

"""This package serves the API as MCP tools. They come from its OpenAPI document, call its routes and hold no rules."""

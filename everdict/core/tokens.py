def output_with_reasoning(input_tokens: int | None, output_tokens: int | None, total_tokens: int | None) -> int | None:
    """Returns all the tokens that are billed as output. `input_tokens` must include the cached tokens.

    OpenAI counts reasoning inside the output. xAI and Gemini leave it out there, and count it in the total.
    """
    if input_tokens is None or total_tokens is None or total_tokens <= input_tokens:
        return output_tokens
    return max(output_tokens or 0, total_tokens - input_tokens)

"""Chat Completions, as OpenAI and compatible servers speak it."""

from storage.records import MissCause

CAUSES: dict[MissCause, str] = {
    "pruned": "Screenshots or text were removed, so everything after them was sent anew.",
    "history_edited": "An earlier message changed, so everything after it was sent anew.",
    "system_changed": "The system prompt changed, which loses the whole history.",
    "tools_changed": "The tool definitions or their order changed, which loses everything.",
    "settings_changed": "The model or a setting that is part of the cached prefix changed.",
    "expired": "The cache entry ran out between this call and the one before.",
    "unmarked": "The history was sent again, but no cache marker within reach covered it.",
    "too_short": "The prompt was below the model's minimum for caching.",
    "provider": "The prefix was unchanged and in reach: this miss is the provider's, not yours.",
}

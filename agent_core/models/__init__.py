"""The catalogue of models: prices, windows, traits and the user's overrides."""

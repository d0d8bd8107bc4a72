"""A loopback stand-in for the providers, a model and a website. All that it yields is simulated."""

"""Reading the three wire APIs: requests into prompts, streams into responses, responses into counts."""

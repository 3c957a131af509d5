"""Local scores and mechanisms: continuous, categorical and response-level."""

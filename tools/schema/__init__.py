"""The JSON side of a call: what a model sent, parsed, repaired and checked against a JSON Schema."""

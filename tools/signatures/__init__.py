"""The Python side of a call: a signature as a JSON Schema, JSON as typed values, and those values as JSON again."""

"""The ways in: the command line, the web inbox and the demo shop."""

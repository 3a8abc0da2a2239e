"""`python -m signoff.app` is the `signoff` command."""

from .cli import main

if __name__ == "__main__":
    main(prog_name="signoff")

"""What the commands say to the person at the terminal, and ask of them."""

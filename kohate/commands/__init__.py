"""One function for each command. `kohate` exports them, and the CLI calls them."""

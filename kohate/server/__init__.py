"""The HTTP server behind `kohate serve`. It needs the `serve` extra."""

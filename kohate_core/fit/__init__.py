"""The only training loop. `settings` is light; `loop` and `objective` import torch."""

"""What a model folder stores about how its comments are read."""

from pydantic import BaseModel


class PostScoring(BaseModel):
    """How a comment of several sentences is scored. The defaults suit a model that says nothing of it."""

    run_on: int = 40
    """Unpunctuated text longer than this is also cut at Korean sentence endings."""
    allowance: float = 0.006
    """The length penalty of a long post's parts, in log odds a character, each time the sentences double."""

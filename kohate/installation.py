"""Check that the packages which kohate is made of are its own."""

from importlib.util import find_spec
from pathlib import Path

PACKAGES = ("augment", "classifier", "mixtext")


def refuse_shadows() -> None:
    """Python looks beside the running script first, so a user's `classifier.py` hides kohate's package."""
    for name in PACKAGES:
        spec = find_spec(name)
        own = Path(__file__).parent.parent / name / "__init__.py"
        if spec and spec.origin and Path(spec.origin).resolve() != own.resolve():
            shadow = Path(spec.origin).parent if spec.submodule_search_locations else spec.origin
            raise ImportError(
                f"{shadow} hides the package `{name}`, which is part of kohate. Rename it, as to my_{name}."
            )

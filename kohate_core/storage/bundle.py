"""The sample and the check suites that ship with the package."""

from pathlib import Path


def bundled(name: str) -> Path:
    """A file of the repository's `data/` folder, which the wheel carries inside this package."""
    package = Path(__file__).parent.parent
    in_wheel = package / "bundled"
    return (in_wheel if in_wheel.is_dir() else package.parent / "data") / name

"""Prose that a report may show in another language. As in gettext, a message's id is its English template."""

from typing import Any


class Message(str):
    """English text that keeps its id and its values, so that it can be translated when it is shown."""

    id: str
    values: dict[str, Any]

    def stored(self) -> str | dict[str, Any]:
        """As JSON holds it, for `load`."""
        return {"id": self.id, "values": self.values} if self.values else str(self)

    @classmethod
    def load(cls, stored: str | dict[str, Any]) -> Message:
        """The message behind a result of `stored`. Any other text is its own id."""
        if isinstance(stored, dict):
            return _(stored["id"], **stored["values"])
        return stored if isinstance(stored, cls) else _(stored)


def _(template: str, /, **values: Any) -> Message:
    """`template.format(**values)`, marked for translation. The template must be a literal."""
    message = Message(template.format(**values) if values else template)
    message.id, message.values = template, values
    return message

"""The apostrophe that stops a spreadsheet from running a CSV cell as a formula, and its exact inverse.

A text that already starts with apostrophes gets one more, so that reading can always take one off.
The exception is a quotation or a face such as `'-'`, which other programs' files hold too. It passes
both ways as it is, and `-'`, whose guarded form would look the same, gets two apostrophes.
"""

import re

_RISKY = re.compile(r"('*)([=+\-@\t\r].*)", re.DOTALL)
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")


def guard(cell: str) -> str:
    if not (match := _RISKY.match(cell)) or _NEGATIVE_NUMBER.fullmatch(cell):
        return cell
    marks, body = match.groups()
    if "'" in body and len(marks) < 2:
        return cell if marks else f"''{body}"
    return f"'{cell}"


def unguard(cell: str) -> str:
    if not cell.startswith("'") or not (match := _RISKY.match(cell)):
        return cell
    marks, body = match.groups()
    if "'" in body and len(marks) <= 2:
        return cell if len(marks) == 1 else body
    return cell[1:]

"""Remove what a comment's readers never see as words: tags, entities and addresses.

Only well-formed markup goes, so that a typed <멍청이>, <3 or [속보] stays. For the same reason an
address ends at its first character outside ASCII: an insult cannot hide at the end of a link.
"""

import html
import re

_BREAKING = "br|p|div|li|ul|ol|dl|dt|dd|tr|table|tbody|thead|blockquote|pre|hr|h[1-6]|section|article|center"
_SPACING = "td|th|img|iframe|video|audio|source|embed|figure|figcaption|script|style|html|head|body"
_INLINE = "a|b|i|u|s|em|strong|span|font|small|big|sub|sup|del|ins|strike|mark|code|tt|q|cite|abbr|wbr|o:p"
_TAG = re.compile(
    r"<(?P<closing>/?)(?P<name>[a-z][a-z0-9:-]*)"
    r"""(?P<attributes>(?:\s+[a-z][a-z0-9_:-]*(?:\s*=\s*(?:"[^"<]*"|'[^'<]*'|[^\s"'<>]+))?)*)\s*/?>""",
    re.IGNORECASE,
)
_GAPS = [(re.compile(names), gap) for names, gap in ((_BREAKING, "\n"), (_SPACING, " "), (_INLINE, ""))]
_HTML_COMMENT = re.compile(r"<!(?:--[ -;=?-~]*--|doctype [ -;=?-~]*)>", re.IGNORECASE)
_ENTITY = re.compile(r"&(?:amp;)*(#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,30});")
_BBCODE = re.compile(
    r"\[/?(?:(?P<breaking>quote|list|code|center|left|right|\*)|[bius]|url|img|email|color|size|font|spoiler"
    r"|youtube)(?:=[^\[\]\n]*)?\]",
    re.IGNORECASE,
)
_MARKDOWN_LINK = re.compile(
    r"""!?\[([^\[\]\n]*)\]\((?:https?://|www\.|mailto:|[/#])(?:[^\s()\[]|\([^\s()]*\))*(?: "[^"\n\[]*")?\)"""
)
_REST = r"(?:[!#-'*-;=?-Z\\^-~]|\([!#-'*-;=?-~]*\))*"
_BARE_ADDRESS = (
    rf"(?:https?|ftp)://{_REST}"
    # Starting only where a word starts keeps the search linear.
    r"|(?<![a-z0-9._%+-])\.*(?:"
    r"(?:mailto:)?[a-z0-9][a-z0-9._%+-]*@(?:[a-z0-9-]+\.)+[a-z]{2,}"
    rf"|www\.[a-z0-9]{_REST}"
    rf"|(?:[a-z0-9-]+\.)+(?:(?:com|net|org|kr)(?![a-z0-9])|[a-z]{{2,4}}(?=/[a-z0-9@]))(?:[/?:]{_REST})?)"
)
_ADDRESS = re.compile(rf"[<(\[](?:{_BARE_ADDRESS})[>)\]]|(?:{_BARE_ADDRESS})", re.IGNORECASE | re.ASCII)
_SIGN_OF_ADDRESS = re.compile(r"://|[A-Za-z0-9]\.[A-Za-z]|www\.")
_SIGN_OF_MARKUP = re.compile(rf"[<&\[]|{_SIGN_OF_ADDRESS.pattern}")


def _gap(tag: re.Match[str]) -> str:
    has_values = "=" in tag["attributes"]
    if tag["attributes"] and not has_values:
        return tag[0]  # Words in brackets, such as <a real idiot>.
    name = tag["name"].lower()
    unknown = "" if has_values or tag["closing"] else tag[0]
    return next((gap for names, gap in _GAPS if names.fullmatch(name)), unknown)


def _without_address(address: re.Match[str]) -> str:
    stops = len(address[0]) - len(address[0].lstrip("."))
    return "." * stops + " "


def unescaped(text: str) -> str:
    """HTML entities as their characters, also where an export has escaped them twice."""
    return _ENTITY.sub(lambda entity: html.unescape(f"&{entity[1]};"), text)


def strip_markup(text: str) -> str:
    """The text without HTML, BBCode, Markdown links, web addresses and e-mail addresses.

    A link's visible words stay. So do line breaks, and tags such as `<br>` and `</p>` become line breaks.
    """
    if not _SIGN_OF_MARKUP.search(text):
        return text
    # Entities go first, since exports often escape their tags.
    text = _TAG.sub(_gap, _HTML_COMMENT.sub("", unescaped(text)))
    text = _BBCODE.sub(lambda tag: "\n" if tag["breaking"] else "", _MARKDOWN_LINK.sub(r"\1", text))
    return _ADDRESS.sub(_without_address, text) if _SIGN_OF_ADDRESS.search(text) else text

"""Pages as a reader sees them."""

import html
import re


def text_of(page, status=200):
    """Of a response, or of a piece of one."""
    if not isinstance(page, str):
        assert page.status_code == status
        page = page.text
    inline = re.sub(r"</?(a|b|s|bdi|time|code|tspan)\b[^>]*>", "", page)
    return html.unescape(" ".join(re.sub("<[^>]*>", " ", inline).split())).replace(" ,", ",")


def link_of(page, text):
    """Where the link with this text leads. None if the page has none."""
    for target, inside in re.findall(r'<a [^>]*?href="([^"]*)"[^>]*>(.*?)</a>', page.text, re.S):
        if text_of(inside) == text:
            return "/" + html.unescape(target).removeprefix("./")
    return None

"""Tables that a notebook displays."""

from collections.abc import Iterable
from html import escape

from dorf._util.terminal import as_text


def html_table(caption: str, header: Iterable[object], rows: Iterable[Iterable[object]]) -> str:
    """Every cell is text: neither markup nor mathematics."""

    def cells(tag: str, values: Iterable[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(as_text(value))}</{tag}>" for value in values) + "</tr>"

    body = "".join(cells("td", row) for row in rows)
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(as_text(caption))}</p>'
        f"<table><thead>{cells('th', header)}</thead><tbody>{body}</tbody></table></div>"
    )

"""A statement in any format, as text in which fences keep each example apart."""

import json
import re
import unicodedata
from pathlib import Path

from agentnb.errors import AgentError
from agentnb.text import decoded, fenced
from agentnb.tools.files.pdf import is_pdf, pdf_text
from agentnb.tools.tool import ToolError

MAX_BYTES = 20_000_000
_BLOCKS = ["p", "div", "li", "tr", "dt", "dd", "section", "table"]


def statement_text(path: Path) -> str:
    try:
        if is_pdf(path.name):
            text = re.sub(
                r"(?im)^\s*(page|p[aá]gina) \d+( (of|de) \d+)?\s*$", "", pdf_text(path, path.name)
            )
            return unicodedata.normalize("NFKC", text)
        if path.stat().st_size > MAX_BYTES:
            raise AgentError(f"{path.name} is over 20 MB. Give only the statement.")
        text = decoded(path.read_bytes())
        if "\0" in text:
            raise AgentError(f"{path.name} is not text. Save it as Markdown, text, HTML or PDF.")
        if path.suffix.lower() == ".ipynb":
            text = "\n\n".join("".join(cell["source"]) for cell in json.loads(text)["cells"])
    except (ToolError, OSError) as error:
        raise AgentError(str(error)) from None
    except (ValueError, KeyError, TypeError, RecursionError):
        raise AgentError(
            f"{path.name} is not a valid notebook. Open it and save it again."
        ) from None
    if path.suffix.lower() in (".html", ".htm"):
        text = _from_html(text)
    else:
        text = re.sub(r"(?is)<(table|pre)\b.*?</\1>", lambda part: _from_html(part[0]), text)
    return unicodedata.normalize("NFC", text.replace("\xa0", " "))


def _from_html(html: str) -> str:
    from bs4 import BeautifulSoup

    page = BeautifulSoup(html, "html.parser")
    for unseen in page.select("head, script, style, button, .input-output-copier, .btn-copy"):
        unseen.decompose()
    for line in page.select("br, pre div, td p"):
        if not str(line.next_sibling).startswith("\n"):
            line.insert_after("\n")
        line.unwrap()
    for table in page.select("table"):
        rows = [[cell.get_text() for cell in row.select("td, th")] for row in table.select("tr")]
        if len(rows) > 1 and len(rows[0]) in (2, 3) and not table.select("table"):
            cells = (pair for row in rows[1:] for pair in zip(rows[0], row, strict=False))
            table.replace_with("".join(f"\n{top.strip()}\n{_block(cell)}" for top, cell in cells))
    for block in page.select("pre"):
        # Some judges put the labels inside the block.
        has_labels = block.select("b, strong") or ">>>" in block.get_text()
        block.replace_with(f"\n{block.get_text()}\n" if has_labels else _block(block.get_text()))
    for heading in page.select("h1, h2, h3, h4, h5, h6"):
        heading.replace_with(f"\n# {' '.join(heading.get_text().split())}\n")
    for element in page.find_all(_BLOCKS):
        element.insert_before("\n")
        element.insert_after("\n")
    return re.sub(r"\n\s*\n\s*\n", "\n\n", page.get_text())


def _block(text: str) -> str:
    return f"\n{fenced(text.strip(chr(10)))}\n"

"""A PDF's text."""

import logging
from pathlib import Path

from agentnb.tools.tool import ToolError

MAX_PDF_BYTES = 50_000_000
MAX_PAGES = 300


def is_pdf(name: str) -> bool:
    return name.lower().endswith(".pdf")


def pdf_text(path: Path, name: str) -> str:
    """A PDF's text, laid out as on the page so that examples keep their lines and columns."""
    from pypdf import PdfReader

    logging.getLogger("pypdf").setLevel(logging.ERROR)  # It remarks on each oddity of a file.
    try:
        if path.stat().st_size > MAX_PDF_BYTES or len(pages := PdfReader(path).pages) > MAX_PAGES:
            raise ToolError(f"{name} is over 50 MB or {MAX_PAGES} pages. Save the pages you need.")
        texts = [
            page.extract_text(extraction_mode="layout") for page in pages if "/Contents" in page
        ]
    except ToolError:
        raise
    except Exception as error:  # A damaged file can raise nearly anything.
        raise ToolError(f"{name} can't be read as a PDF ({error}). Save it as text.") from None
    if not "".join(texts).strip():
        raise ToolError(f"{name} holds only pictures. Type its text into a file.")
    return "\n\n".join(texts) + "\n"

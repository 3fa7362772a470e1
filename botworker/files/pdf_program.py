"""Prints the pages of the PDF on stdin as a JSON list of texts. `pdf.py` runs it by its path."""

import io
import json
import logging
import resource
import sys

MAX_MEMORY_BYTES = 1_000_000_000

if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    logging.disable()
    import pypdf

    try:
        reader, most = pypdf.PdfReader(io.BytesIO(sys.stdin.buffer.read())), int(sys.argv[1])
        if len(reader.pages) > most:
            sys.exit(f"it has {len(reader.pages):,} pages, and the limit is {most:,}")
        json.dump([page.extract_text() for page in reader.pages], sys.stdout)
    except pypdf.errors.FileNotDecryptedError:
        sys.exit("it needs a password")
    except Exception:  # A damaged file can make pypdf raise anything.
        sys.exit("it is damaged, or is no PDF")

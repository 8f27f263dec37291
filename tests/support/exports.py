"""Files as other programs write them."""

from fpdf import FPDF


def chatgpt_chat(id, texts):
    """With null times and no `metadata`, as recent exports have."""
    mapping = {"root": {"id": "root", "message": None, "parent": None}}
    for n, text in enumerate(texts):
        message = {
            "author": {"role": ("user", "assistant")[n % 2]},
            "create_time": None,
            "content": {"content_type": "text", "parts": [text]},
        }
        mapping[f"n{n}"] = {"id": f"n{n}", "message": message, "parent": f"n{n - 1}" if n else "root"}
    return {
        "id": id,
        "title": f"Chat {id}",
        "create_time": None,
        "current_node": f"n{len(texts) - 1}",
        "mapping": mapping,
    }


def pdf_of(*pages, password=None):
    pdf = FPDF()
    pdf.set_font("Helvetica")
    if password:
        pdf.set_encryption(owner_password=password, user_password=password)
    for text in pages:
        pdf.add_page()
        pdf.multi_cell(0, 6, text)
    return bytes(pdf.output())

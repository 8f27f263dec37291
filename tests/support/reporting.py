"""A model for the fake provider that writes reports."""

import json
import re


def finding(section, title="A title", *quotes, text="It shows.", place="seq", **more):
    """Each quote is `(number, text)`."""
    quoted = [{place: number, "text": words} for number, words in quotes]
    return {"section": section, "title": title, "quotes": quoted, "text": text, **more}


def answer(*findings):
    return json.dumps({"findings": findings}, ensure_ascii=False)


def quoting_the_last_line(request):
    """One finding for each criterion, or else for each section, quoting the end of what it was shown."""
    if not request.schema:
        return "Noted."
    shape = request.schema["properties"]["findings"]["items"]["properties"]
    place = next(iter(shape["quotes"]["items"]["properties"]))
    shown = request.messages[-1]["content"].rpartition("</background>")[2]
    said = re.findall(r"(?m)^(?:\[(\d+)\] user[^:]*: |  \[(?:page )?(\d+)\] |\[page (\d+)\]\n)(.+)", shown)
    quotes = [(int("".join(numbers)), " ".join(text.split()[:8])) for *numbers, text in said[-1:]]
    if "score" in shape:
        return answer(*(finding("criterion", each, *quotes, score=4) for each in shape["title"]["enum"]))
    return answer(*(finding(each, "A title", *quotes, place=place) for each in shape["section"]["enum"]))

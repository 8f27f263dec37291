"""Made-up chat with facts in it, and a summariser that answers as a good model would."""

import re

_NAMES = ("Amara", "Bruno", "Chiyo", "Dmitri", "Esme", "Farid", "Greta")
_PLACES = ("Lisbon", "Tainan", "Oslo", "Quito", "Nairobi")
_NUMBERED = re.compile(r"^\[(\d+)\] user: (.{1,90}?[.。])", re.MULTILINE)


def english(n, padding=4):
    fact = f"{_NAMES[n % 7]} sent {n + 100} parcels to {_PLACES[n % 5]}."
    return fact + " We talked it over for quite a while afterwards." * padding


def chinese(n, padding=3):
    return f"我在第{n + 100}號專案負責資料庫遷移。" + "那段時間團隊每天都要討論進度和遇到的困難。" * padding


def is_fold(request):
    return "<messages>" in request.messages[-1]["content"]


def is_compression(request):
    return "<notes>" in request.messages[-1]["content"] and not is_fold(request)


def good_summarizer(request):
    """Notes the first sentence of the last two user messages, or keeps the first note if asked to shorten."""
    asked = request.messages[-1]["content"]
    if is_compression(request):
        return "fact: " + re.search(r"^S1 \w+: (.*)", asked, re.MULTILINE)[1] + " [S1]"
    return "\n".join(f"add fact: {text} [{seq}]" for seq, text in _NUMBERED.findall(asked)[-2:]) or "NONE"


def requests_to(fake, model):
    return [request for request in fake.requests if request.model == model]

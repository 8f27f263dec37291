"""The whole job: reviews a résumé, probes its blind spots, leaves, comes back, and saves a scorecard.

Start a server, then: python examples/interview.py [URL]
"""

import sys
from pathlib import Path

from threadkeep.client import Client

URL = sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8000"


def take_turn(client, conversation_id, answer=None):
    if answer:
        print(f"Candidate: {answer}")
    print("Interviewer: ", end="")
    for text in client.stream(conversation_id, answer):
        print(text, end="", flush=True)
    print()


def make_report(client, conversation_id, template, **options):
    report = client.report(conversation_id, template, wait_seconds=3600, **options)
    if report.status != "complete":
        sys.exit(f"The {template} is {report.status}. {report.error.message if report.error else ''}")
    print(f"\n{report.title}. {report.notice}")
    for finding in report.findings:
        score = f" ({finding.score} of 5)" if finding.score else ""
        evidence = [quote.text for quote in finding.quotes if quote.verified]
        print(f"- {finding.title}{score}: {finding.text} {evidence or '[no evidence]'}")
    return report


def lines_of(report, section):
    return [f"{each.title}: {each.text}" for each in report.findings if each.section == section]


with Client(URL) as client:
    interview = client.create_conversation()
    client.add_document(interview.id, Path(__file__).with_name("resume.pdf"))
    review = make_report(client, interview.id, "resume-review")
    variables = {
        "candidate": "Ana Silva",
        "position": "Backend engineer",
        "blind_spots": lines_of(review, "blind_spot"),
        "questions": lines_of(review, "question"),
    }
    interview = client.update_conversation(interview.id, template="interview", variables=variables)
    take_turn(client, interview.id)  # With no message, the interviewer opens.
    take_turn(client, interview.id, "I ran a parcel-tracking service, and led its move to PostgreSQL.")

# The next sitting, tomorrow or next year, needs only the id.
with Client(URL) as client:
    if question := client.resume(interview.id).last_question:
        print(f"\nBack in {interview.title}. {'Answered' if question.answered else 'Open'}: {question.text}")
    take_turn(client, interview.id, "The hardest part was keeping deliveries going during the move.")

    client.update_conversation(interview.id, closed=True)
    scorecard = make_report(client, interview.id, "scorecard", criteria=["PostgreSQL", "Mentoring"])
    Path("scorecard.html").write_text(client.report_file(interview.id, scorecard.id, "html"), "utf-8")
    print(f"\nSaved scorecard.html. Conversation: {interview.id}")

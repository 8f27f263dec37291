"""The vendors' SDKs, checking every answer against their own types."""

import anthropic
import openai

from tests.support.server import TLS, Chat


def openai_sdk(server, **options):
    defaults = {"api_key": "unused", "max_retries": 0, "http_client": openai.DefaultHttpxClient(verify=TLS)}
    return openai.OpenAI(base_url=f"{server.url}/v1", _strict_response_validation=True, **defaults | options)


def anthropic_sdk(server, **options):
    defaults = {
        "api_key": "unused",
        "max_retries": 0,
        "http_client": anthropic.DefaultHttpxClient(verify=TLS),
    }
    return anthropic.Anthropic(base_url=server.url, _strict_response_validation=True, **defaults | options)


def user(content):
    return {"role": "user", "content": content}


def chats(server):
    """Last active first."""
    return [Chat(server, each["id"]) for each in server.http.get("/api/conversations").json()["data"]]

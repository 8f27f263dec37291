"""Runs in LiteLLM's environment, as `python litellm_user.py ROUTE URL`. Prints each reply on a line."""

import json
import sys

import litellm
from pydantic import BaseModel

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
WEATHER = {"name": "weather", "description": "The forecast.", "parameters": CITY}


class Dog(BaseModel):
    name: str
    age: int


def by_completion(**model):
    history = []

    def say(message, **options):
        history.append(message if isinstance(message, dict) else {"role": "user", "content": message})
        answer = litellm.completion(messages=history, **model, **options)
        if options.get("stream"):
            answer = litellm.stream_chunk_builder(list(answer))
        history.append(answer.choices[0].message)
        return history[-1]

    tools = [{"type": "function", "function": WEATHER}]
    yield say("I am Ana.").content
    yield say("Who am I?", stream=True).content
    (call,) = say("A coat?", tools=tools, stream=True).tool_calls
    result = "Cold in " + json.loads(call.function.arguments)["city"]
    yield say({"role": "tool", "tool_call_id": call.id, "content": result}, tools=tools).content
    yield Dog.model_validate_json(say("A dog?", response_format=Dog).content).name


def by_responses(**model):
    answers = []

    def say(input, **options):
        previous = answers[-1].id if answers else None
        answer = litellm.responses(input=input, previous_response_id=previous, **model, **options)
        answers.append(list(answer)[-1].response if options.get("stream") else answer)
        return answers[-1]

    tools = [{"type": "function", **WEATHER}]
    yield say("I am Ana.").output_text
    yield say("Who am I?", stream=True).output_text
    (call,) = say("A coat?", tools=tools, stream=True).output
    result = "Cold in " + json.loads(call.arguments)["city"]
    yield say([{"type": "function_call_output", "call_id": call.call_id, "output": result}]).output_text
    yield Dog.model_validate_json(say("A dog?", text_format=Dog).output_text).name


if __name__ == "__main__":
    litellm.suppress_debug_info = True
    route, url = sys.argv[1:]
    talk, model, base = {
        "chat": (by_completion, "openai/chat", f"{url}/v1"),
        "responses": (by_responses, "openai/chat", f"{url}/v1"),
        "messages": (by_completion, "anthropic/chat", url),
    }[route]
    print(*talk(model=model, api_base=base, api_key="any"), sep="\n")

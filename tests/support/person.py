"""One user of a server, and their profile."""

from tests.support.server import succeeded


class Person:
    def __init__(self, server, user="ana", bearer=None):
        self.server, self.user, self.bearer = server, user, bearer

    def chat(self, **settings):
        return self.server.new_chat(user=self.user, bearer=self.bearer, settings=settings)

    def says(self, text, at=None, **settings):
        chat = self.chat(**settings)
        chat.append([{"role": "user", "content": text, "created_at": at}])
        return chat

    def request(self, method, route="", body=None, **params):
        headers = {"Authorization": f"Bearer {self.bearer}"} if self.bearer else {}
        params = {"user": self.user} | params
        return self.server.http.request(
            method, f"/api/profile{route}", params=params, json=body, headers=headers
        )

    def profile(self, **params):
        return succeeded(self.request("GET", **params))

    def refreshed(self):
        return succeeded(self.request("POST", "/refresh"))

    def edit(self, **changes):
        return succeeded(self.request("POST", body={"base_version": self.profile()["version"], **changes}))

    def next_prompt(self, **settings):
        receipt = self.chat(**settings).call("/context", content="What should I cook tonight?")
        return "\n".join(each["content"] for each in receipt["messages"])

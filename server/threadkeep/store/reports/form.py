"""What a report template says. Each report keeps a copy."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, model_validator

from threadkeep.bodies import Content, Label

CRITERION = "criterion"
OPEN = "open"
"""The section that a merge may empty, since a later part can settle what an earlier one left open."""


class Section(BaseModel, extra="forbid", frozen=True):
    heading: Label
    ask: Content


class Form(BaseModel, extra="forbid", frozen=True):
    title: Label
    reads: Literal["messages", "documents"]
    task: Content
    sections: Annotated[
        dict[Annotated[str, Field(pattern="^[a-z][a-z0-9_]{0,39}$")], Section],
        Field(min_length=1, max_length=20),
    ]
    background: bool = False
    """The start of the documents goes with each piece of the messages."""
    evidence: Literal["anyone", "user"] = "anyone"

    @property
    def scored(self) -> bool:
        return CRITERION in self.sections

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.scored and len(self.sections) > 1:
            raise ValueError(f"the section `{CRITERION}` must be the only one")
        if self.reads == "documents" and (self.background or self.evidence != "anyone"):
            raise ValueError('`background` and `evidence` go only with reads = "messages"')
        return self

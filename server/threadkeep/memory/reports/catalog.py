"""The report templates: the built-in ones, and those in the `reports` folder of `TEMPLATES_DIR`."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import Field, ValidationError

from threadkeep.bodies import MAX_CRITERIA, Criterion, Label
from threadkeep.errors import ConfigurationError, InvalidRequestError
from threadkeep.objects import ReportTemplate
from threadkeep.store.reports.form import Form

_BUILT_IN = Path(__file__).parent / "templates"


class Template(Form, frozen=True):
    criteria: Annotated[list[Criterion], Field(max_length=MAX_CRITERIA)] = Field(default_factory=list)
    translations: dict[str, dict[str, Label]] = Field(default_factory=dict)

    def form_in(self, language: str) -> Form:
        form = self.model_dump(include=set(Form.model_fields))
        form["title"] = self._translated(self.title, language)
        for section in form["sections"].values():
            section["heading"] = self._translated(section["heading"], language)
        return Form.model_validate(form)

    def criteria_for(self, given: Sequence[str] | None, language: str) -> list[str]:
        criteria = list(given or (self._translated(each, language) for each in self.criteria))
        if bool(criteria) != self.scored:
            needs = "needs" if self.scored else "gives no scores, so it takes no"
            raise InvalidRequestError(f"This template {needs} `criteria`.")
        if len(set(map(str.casefold, criteria))) < len(criteria):
            raise InvalidRequestError("`criteria` names one criterion twice.")
        return criteria

    def _translated(self, text: str, language: str) -> str:
        return self.translations.get(language, {}).get(text, text)


class ReportTemplates:
    def __init__(self, folder: Path | None = None) -> None:
        self._by_name = {
            path.stem: _load(path)
            for place in (_BUILT_IN, *([folder / "reports"] if folder else ()))
            for path in sorted(place.glob("[!.]*"))
            if path.suffix.lower() == ".toml"
        }

    def list(self) -> list[ReportTemplate]:
        return [
            ReportTemplate(
                name=name,
                title=each.title,
                reads=each.reads,
                sections=[*each.sections],
                scored=each.scored,
                criteria=each.criteria,
            )
            for name, each in sorted(self._by_name.items())
        ]

    def get(self, name: str) -> Template:
        if name not in self._by_name:
            raise InvalidRequestError(
                f"There is no report template {name[:80]!r}. Use one of: {', '.join(sorted(self._by_name))}."
            )
        return self._by_name[name]


def _load(path: Path) -> Template:
    try:
        return Template.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (OSError, UnicodeError):
        cause = "it cannot be read. Save it as UTF-8 and check its permissions"
    except tomllib.TOMLDecodeError as error:
        cause = str(error)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = ": ".join(filter(None, (".".join(map(str, fault["loc"])), fault["msg"])))
    raise ConfigurationError(f"THREADKEEP_TEMPLATES_DIR: reports/{path.name}: {cause}.")

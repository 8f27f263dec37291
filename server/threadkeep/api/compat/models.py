"""The list of models, in the shape of whichever vendor's SDK asks."""

from typing import Annotated

from fastapi import Path, Request

from threadkeep.api.compat import openai_shapes
from threadkeep.api.compat.answering import vendor_router
from threadkeep.api.compat.asking import Json, model_named
from threadkeep.api.compat.failures import OpenAIErrorBody, is_anthropics
from threadkeep.api.dependencies import PathId, Reader, Services
from threadkeep.errors import NotFoundError
from threadkeep.service.assembly import Service

router = vendor_router(openai_shapes.TAG, OpenAIErrorBody)


@router.get("/models")
async def list_models(service: Services, _: Reader, request: Request) -> Json:
    """The default model, and those of `ALLOWED_MODELS`. With `anthropic-version`, in Anthropic's shape."""
    names = list(service.models.offered)
    ends = {"has_more": False, "first_id": names[0], "last_id": names[-1]}
    listed = [_model(service, request, name) for name in names]
    return {"data": listed, **(ends if is_anthropics(request) else {"object": "list"})}


@router.get("/models/{id:path}")
async def get_model(
    service: Services, _: Reader, request: Request, name: Annotated[PathId, Path(alias="id")]
) -> Json:
    """One that is listed, with or without `:plain` or `:memory`."""
    if model_named(name, service.settings.model) not in (None, *service.models.offered):
        raise NotFoundError("No such model is listed. A request may still name any that the provider has.")
    return _model(service, request, name)


def _model(service: Service, request: Request, name: str) -> Json:
    if is_anthropics(request):
        made = "1970-01-01T00:00:00Z"
        return {"id": name, "type": "model", "display_name": name, "created_at": made, "lifecycle": "active"}
    return {"id": name, "object": "model", "created": 0, "owned_by": service.settings.model.partition(":")[0]}

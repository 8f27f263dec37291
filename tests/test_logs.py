import sys

import pytest

from threadkeep.logs import _without_exception_text


@pytest.mark.parametrize("form", [lambda: True, sys.exception, sys.exc_info])
def test_an_exception_in_any_form_is_logged_by_type_and_place_only(form):
    try:
        raise KeyError("PRIVATE")
    except KeyError as error:
        event = _without_exception_text(None, "error", {"exc_info": form()})
        assert event == {
            "error": "KeyError",
            "stack": [f"tests/test_logs.py:{error.__traceback__.tb_lineno}"],
        }
        assert _without_exception_text(None, "error", {"exc_info": False}) == {}

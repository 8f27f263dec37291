import io
import json
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from threadkeep.errors import InvalidRequestError
from threadkeep.formats import json_stream

texts = st.text(st.sampled_from('a語"\\\n\ud83d'), max_size=30)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(texts, inner, max_size=4),
    max_leaves=12,
)
objects = st.lists(st.dictionaries(texts, values, max_size=4), max_size=4)


def read(text, chunk):
    with patch.object(json_stream, "CHUNK_CHARS", chunk):
        return [
            json.loads(json.dumps(record, default=list)) for record in json_stream.records(io.StringIO(text))
        ]


@settings(max_examples=120)
@given(objects, st.integers(1, 80), st.booleans(), st.sampled_from([None, 2]))
def test_records_are_the_same_however_the_text_is_cut(records, chunk, as_lines, indent):
    text = "\n".join(map(json.dumps, records)) if as_lines else json.dumps(records, indent=indent)
    assert read(text, chunk) == records


@settings(max_examples=60)
@given(objects, st.integers(1, 80), st.data())
def test_a_file_that_is_cut_short_is_refused(records, chunk, data):
    text = json.dumps(records)
    with pytest.raises(InvalidRequestError, match="broken or cut short"):
        read(text[: data.draw(st.integers(1, len(text) - 1))], chunk)

import re

import pytest

from threadkeep.api.joining import join_modules


@pytest.mark.parametrize(
    ("other", "fault"),
    [
        ('import { b } from "../main.js";\nexport const a = 1;', "main.js > lib/a.js > main.js"),
        ("export const b = 1;", "main.js imports a, which lib/a.js does not export"),
        ("export const a = 1;\nexport let b = 1;", "cannot be joined: export let b"),
        ('export const a = 1;\nimport * as all from "./b.js";', r"cannot be joined: import \*"),
    ],
)
def test_what_joining_would_break_is_refused(other, fault):
    sources = {"main.js": b'import { a } from "./lib/a.js";', "lib/a.js": other.encode()}
    with pytest.raises(ValueError, match=fault):
        join_modules(sources, "main.js")


@pytest.mark.sqlite_only
def test_only_files_under_this_versions_hash_may_be_kept(server):
    page = server.http.get("/")
    (script,) = re.findall(r'src="(assets/\w{16}/main.js)"', page.text)
    sheet = script.replace("main.js", "styles/base.css")
    (sheets,) = re.findall(r'href="(assets/\w{16}/styles/.*?)"', page.text)
    assert server.http.get(sheets).text.startswith(server.http.get(sheet).text + "\n/*")
    for path in (script, sheet, sheets):
        assert "immutable" in server.http.get(path).headers["cache-control"]
    for path in ("/", "/assets/main.js", re.sub(r"\w{16}", "0" * 16, sheet)):
        answer = server.http.get(path)
        assert (answer.status_code, answer.headers["cache-control"]) == (200, "no-cache")
    plain = server.http.get(script, headers={"Accept-Encoding": "identity"})
    assert "content-encoding" not in plain.headers and plain.text == server.http.get(script).text
    assert server.http.get(script.replace("main.js", "none.js")).status_code == 404

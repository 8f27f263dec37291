import pytest

from threadkeep.text.language_tags import known_tag, name_of, tag_of_text
from threadkeep.text.quotes import Quotable

SOURCE = """I can't say that I was unable to lead. We cut errors from 3.5% to -2, for 1,000 users.
The e-mail   went out, at the Café!  我先用 SQL 分析漏斗，發現四成的人離開。"""


@pytest.mark.parametrize(
    ("quote", "found"),
    [
        ("We cut errors from 3.5%", "We cut errors from 3.5%"),
        ("“we CUT errors\nfrom 3.5”", "We cut errors from 3.5%"),
        ("i cant say", "I can't say"),
        ("for 1000 users", "for 1,000 users."),
        ("the email went out at the cafe\u0301", "The e-mail   went out, at the Café!"),
        ("用SQL分析漏斗,發現四成", "用 SQL 分析漏斗，發現四成"),
        ("I can", None),
        ("able to lead", None),
        ("I was able to lead", None),
        ("errors from 35%", None),
        ("errors from 3", None),
        ("3.5% to 2", None),
        ("for 1,00", None),
        ("We cut … for 1,000 users", None),
        ("发现四成的人离开", None),
        ("at the Cafe", None),
        ("We", None),
        ("…", None),
    ],
)
def test_a_quote_may_differ_only_in_space_case_and_punctuation(quote, found):
    assert Quotable(SOURCE).words_for(Quotable(quote)) == found


def test_a_short_quote_counts_as_a_whole_message():
    assert Quotable("No.").words_for(Quotable("no")) == "No."


@pytest.mark.parametrize(
    ("text", "tag"),
    [
        ("I led the team that rewrote our billing.", "en"),
        ("我用 Kubernetes 和 PostgreSQL 重寫了整個帳務系統。", "zh-Hant"),
        ("我用 Kubernetes 和 PostgreSQL 重写了整个账务系统。", "zh-Hans"),
        ("My name is 林雅婷, and I have worked on payments for six years.", "en"),
        ("私は決済システムを作り直しました。", "ja"),
        ("Ich habe das Team geleitet, und wir haben die Abrechnung neu geschrieben.", "de"),
        ("12345", "en"),
    ],
)
def test_the_language_of_a_text(text, tag):
    assert tag_of_text(text) == tag


def test_a_language_is_named_by_tag_or_by_name():
    names = [
        "zh-TW",
        "zh_hk",
        "ZH-HANT",
        "Traditional Chinese",
        "繁體中文",
        "zh",
        "en-GB",
        "french",
        "Deutsch",
    ]
    assert list(map(known_tag, names)) == [*["zh-Hant"] * 5, "zh-Hans", "en", "fr", "de"]
    assert name_of("zh-Hant") == "Traditional Chinese (繁體中文)"
    for wrong in ("Elvish please", "../en", "xx", "root"):
        with pytest.raises(ValueError, match="zh-TW"):
            known_tag(wrong)


@pytest.mark.parametrize(
    ("source", "quote", "is_found"),
    [
        ("Acme, 2019 – 2021", "Acme 2019-2021", True),
        ("Acme 2019-\n2021", "Acme 2019—2021", True),
        ("Acme 03/2019", "Acme 03 / 2019", True),
        ("up 5% ~ 10% a year", "up 5%-10% a year", True),
        ("We imple-\nmented it", "we implemented it", True),
        ("\uf0b7 Led a team\n● Cut costs", "• Led a team - Cut costs", True),
        ("工程師｜台北，成長４０％，10：30 開會", "工程師 | 台北,成長40%,10:30開會", True),
        ("it fell to −5 degrees", "fell to -5 degrees", True),
        ("我帶過三十五人的團隊", "三十五人的團隊", True),
        ("我帶過三十五人的團隊", "五人的團隊", False),
        ("a team of 1, 2 at most", "a team of 12 at most", False),
        ("Years Reports\n3 5", "Reports 35", False),
        ("成長了3．5倍以上", "成長了35倍以上", False),
        ("for 3.5 years", "for 3-5 years", False),
        ("I cut costs by 40 dollars", "I cut costs by 40%", False),
        ("I write C daily", "I write C# daily", False),
    ],
)
def test_marks_count_only_where_they_change_the_meaning(source, quote, is_found):
    found = Quotable(source).words_for(Quotable(quote))
    assert (bool(found) and found in source) == is_found

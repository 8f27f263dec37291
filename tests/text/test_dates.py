from datetime import date

import pytest

from threadkeep.text.dates import days_named, relative_dates

WEDNESDAY = date(2026, 3, 4)


def resolved(text, today=WEDNESDAY):
    return [(found.words, found.date) for found in relative_dates(text, today)]


@pytest.mark.parametrize(
    ("text", "words", "meaning"),
    [
        ("My exam is tomorrow.", "tomorrow", "2026-03-05"),
        ("Tomorrow is the exam", "Tomorrow", "2026-03-05"),
        ("We fly in a fortnight", "in a fortnight", "2026-03-18"),
        ("Surgery is tmrw", "tmrw", "2026-03-05"),
        ("It opens the day after tomorrow", "the day after tomorrow", "2026-03-06"),
        ("We moved to Porto last week.", "last week", "2026-02-23/2026-03-01"),
        ("The party is next Monday", "next Monday", "2026-03-09"),
        ("The party is next Thursday", "next Thursday", "2026-03-12"),
        ("I fly on Friday next week", "on Friday next week", "2026-03-13"),
        ("I ran last Friday", "last Friday", "2026-02-27"),
        ("Ana arrives this Friday", "this Friday", "2026-03-06"),
        ("I saw her on Friday.", "on Friday", "2026-02-27"),
        ("I'll see her on Friday.", "on Friday", "2026-03-06"),
        ("The lease ends in three weeks", "in three weeks", "2026-03-25"),
        ("It broke two days ago", "two days ago", "2026-03-02"),
        ("We met twenty-one years ago", "twenty-one years ago", "2005"),
        ("She left a month ago", "a month ago", "2026-02"),
        ("I saw her yesterday", "yesterday", "2026-03-03"),
        ("It's next month", "next month", "2026-04"),
        ("Dinner is tonight", "tonight", "2026-03-04"),
        ("We hike this weekend", "this weekend", "2026-03-07/2026-03-08"),
        ("We hiked last weekend", "last weekend", "2026-02-28/2026-03-01"),
        ("Rent rises next month", "next month", "2026-04"),
        ("我明天考试", "明天", "2026-03-05"),
        ("後天要出差", "後天", "2026-03-06"),
        ("我下週三看牙醫", "下週三", "2026-03-11"),
        ("上個月搬家了", "上個月", "2026-02"),
        ("三天后交报告", "三天后", "2026-03-07"),
        ("两个星期以前到的", "两个星期以前", "2026-02-18"),
        ("他去年结婚了", "去年", "2025"),
        ("我的exam是tomorrow啦", "tomorrow", "2026-03-05"),
        ("Ich habe morgen eine Prüfung", "morgen", "2026-03-05"),
        ("Wir sind vor drei Tagen umgezogen", "vor drei Tagen", "2026-03-01"),
        ("Tengo un examen mañana por la mañana", "mañana", "2026-03-05"),
        ("Mi examen es pasado mañana", "pasado mañana", "2026-03-06"),
        ("Je suis arrivé hier", "hier", "2026-03-03"),
        ("O meu exame é amanhã", "amanhã", "2026-03-05"),
        ("Мы переехали на прошлой неделе", "на прошлой неделе", "2026-02-23/2026-03-01"),
        ("試験は明後日です", "明後日", "2026-03-06"),
        ("พรุ่งนี้ฉันมีสอบ", "พรุ่งนี้", "2026-03-05"),
        ("시험은 내일입니다", "내일", "2026-03-05"),
    ],
)
def test_a_relative_date_is_resolved(text, words, meaning):
    assert resolved(text) == [(words, meaning)]


@pytest.mark.parametrize(
    "text",
    [
        "Guten Morgen, wie geht es dir?",
        "ich laufe jeden morgen",
        "Ich wohne hier und bin froh",
        "Corro por la mañana",
        "We go in the last week of June",
        "It was my last year at school",
        "It was her last week at work",
        "I swim every Friday",
        "I am usually home on Friday",
        "Call me the day after the exam",
        "Yoga on Friday",
        "I booked a table on Friday",
        "The party is next Friday",
        "It is on Friday, 20 March",
        "I built it in three weeks",
        "I haven't slept in two days",
        "It was 2-3 weeks ago, or 1.5 years ago",
        "A week from tomorrow",
        "She liked Edge of Tomorrow",
        "Use `tomorrow` or date.today() or next_week or /logs/yesterday or today=1",
        "```\nprint(yesterday)\ntomorrow\n```",
        "每周五游泳",
        "然后天气变了，目前天气不错",
        "这是后天性的",
        "看一下周围",
        "十几天前",
        "कल परीक्षा है",
    ],
)
def test_what_is_in_doubt_is_left_as_said(text):
    assert resolved(text) == []


def test_words_keep_their_place_after_letters_that_change_length_in_lower_case():
    assert resolved("İİ: see you tomorrow") == [("tomorrow", "2026-03-05")]


def test_months_cross_the_year_and_the_calendar_has_an_end():
    assert resolved("last month", date(2026, 1, 31)) == [("last month", "2025-12")]
    assert resolved("tomorrow", date.max) == []


@pytest.mark.parametrize(
    ("question", "inside", "outside", "is_one_day"),
    [
        ("What did I say on Friday?", "2026-02-27", "2026-03-06", True),
        ("What did we discuss yesterday?", "2026-03-03", "2026-03-04", True),
        ("What did I buy last month?", "2026-02-28", "2026-03-01", False),
        ("Where was I in May?", "2023-05-31", "2023-06-01", False),
        ("Where was I in May last year?", "2025-05-02", "2024-05-02", False),
        ("What about 3 March?", "2021-03-03", "2021-03-04", True),
        ("And on Sept 3rd, 2024?", "2024-09-03", "2025-09-03", True),
        ("Notes of 2026-03-03", "2026-03-03", "2025-03-03", True),
        ("我上週五說了什麼", "2026-02-27", "2026-03-06", True),
        ("3月3日呢", "2026-03-03", "2026-03-02", True),
        ("十二月二十五号呢", "2025-12-25", "2025-12-24", True),
        ("Was habe ich am 3. März gesagt?", "2026-03-03", "2026-03-04", True),
        ("¿Qué te dije el viernes?", "2026-02-27", "2026-03-06", True),
        ("Что я говорил 3 марта?", "2026-03-03", "2026-03-04", True),
    ],
)
def test_a_question_names_days(question, inside, outside, is_one_day):
    (days,) = days_named(question, WEDNESDAY)
    assert days.holds(date.fromisoformat(inside))
    assert not days.holds(date.fromisoformat(outside))
    assert days.is_one_day == is_one_day


@pytest.mark.parametrize(
    "question", ["May I march on?", "Is 2026-13-45 valid?", "What do I do every Friday?"]
)
def test_a_question_may_name_no_day(question):
    assert days_named(question, WEDNESDAY) == []


def test_a_margin_reaches_across_the_new_year():
    (days,) = days_named("on 31 December", WEDNESDAY)
    assert days.holds(date(2026, 1, 2), after=2)
    assert not days.holds(date(2026, 1, 3), after=2)
    assert days.holds(date(2025, 12, 30), before=1)

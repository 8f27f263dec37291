import pytest

from threadkeep.context.history import HistoryMessage
from threadkeep.memory.summary.citations import check_statement


def is_supported(statement, *said):
    return check_statement(statement, [HistoryMessage("user", text, seq) for seq, text in enumerate(said, 1)])


# A denial and a note of it, then the same two without the "not".
OPPOSITES = [
    ("I can't swim.", "Cannot swim", "I can swim quite well.", "Can swim"),
    (
        "I'm unable to drive at night.",
        "Cannot drive at night",
        "I can drive at night.",
        "Is able to drive at night",
    ),
    (
        "The flat is without parking.",
        "A flat without parking",
        "The flat comes with parking.",
        "A flat with parking",
    ),
    ("I'm unavailable in June.", "Is unavailable in June", "I'm available in June.", "Is available in June"),
    ("I am not allergic to nuts.", "Not allergic to nuts", "I am allergic to nuts.", "Allergic to nuts"),
    ("I don't own a car.", "The user does not own a car", "I own a car.", "The user owns a car"),
    ("I never drink coffee.", "Never drinks coffee", "I drink coffee daily.", "Drinks coffee"),
    ("I no longer live in Lisbon", "Doesn’t live in Lisbon", "I live in Lisbon", "Lives in Lisbon"),
    ("I haven't been to Japan.", "Has not been to Japan", "I have been to Japan.", "Has been to Japan"),
    ("I live in Porto, not Faro.", "Does not live in Faro", "I live in Faro, not Porto.", "Lives in Faro"),
    ("Non bevo caffè.", "Non beve caffè", "Bevo caffè.", "Beve caffè"),
    ("我對堅果不過敏。", "用戶對堅果不過敏", "我對堅果過敏。", "用戶對堅果過敏"),
    ("我没有驾照。", "用户没有驾照", "我有驾照。", "用户有驾照"),
    ("我不喜欢香菜。", "用户不喜欢香菜", "我喜欢香菜。", "用户喜欢香菜"),
    (
        "Ich bin nicht allergisch gegen Nüsse.",
        "Der Nutzer ist nicht allergisch gegen Nüsse",
        "Ich bin allergisch gegen Nüsse.",
        "Der Nutzer ist allergisch gegen Nüsse",
    ),
    ("Je ne mange pas de viande.", "Ne mange pas de viande", "Je mange de la viande.", "Mange de la viande"),
    (
        "No soy alérgica al gluten.",
        "No es alérgica al gluten",
        "Soy alérgica al gluten.",
        "Es alérgica al gluten",
    ),
    ("Eu não gosto de café.", "Não gosta de café", "Eu gosto de café.", "Gosta de café"),
    (
        "У меня нет аллергии на орехи.",
        "Нет аллергии на орехи",
        "У меня аллергия на орехи.",
        "Аллергия на орехи",
    ),
    ("أنا لا أشرب القهوة", "لا أشرب القهوة", "أنا أشرب القهوة", "أشرب القهوة"),
    (
        "ナッツアレルギーはありません。",
        "ナッツアレルギーはない",
        "ナッツアレルギーがあります。",
        "ナッツアレルギーがある",
    ),
    ("땅콩 알레르기가 없어요.", "땅콩 알레르기가 없음", "땅콩 알레르기가 있어요.", "땅콩 알레르기가 있음"),
    ("ฉันไม่แพ้ถั่วลิสง", "ไม่แพ้ถั่วลิสง", "ฉันแพ้ถั่วลิสง", "แพ้ถั่วลิสง"),
]


@pytest.mark.parametrize(("denial", "denial_noted", "assertion", "assertion_noted"), OPPOSITES)
def test_a_note_that_adds_or_drops_a_not_is_flagged(denial, denial_noted, assertion, assertion_noted):
    assert is_supported(denial_noted, denial)
    assert is_supported(assertion_noted, assertion)
    assert not is_supported(assertion_noted, denial)
    assert not is_supported(denial_noted, assertion)


@pytest.mark.parametrize(
    "said",
    [
        ["I'm not allergic to nuts, but I am allergic to shellfish."],
        ["Are you allergic to nuts?", "I'm allergic to shellfish. I am not allergic to nuts."],
    ],
)
def test_a_not_belongs_to_its_own_clause(said):
    assert is_supported("Allergic to shellfish", *said)
    assert is_supported("Allergic to shellfish, and not allergic to nuts", *said)
    assert not is_supported("Allergic to nuts", *said)
    assert not is_supported("Not allergic to shellfish", *said)


@pytest.mark.parametrize(
    ("note", "said"),
    [
        ("Dislikes spicy food", ["I don't like spicy food."]),
        ("Does not eat red meat", ["I stopped eating red meat."]),
        ("Is not allergic to nuts", ["Are you allergic to nuts?", "No."]),
        ("Lives in Porto", ["No, I live in Porto."]),
        ("Plays piano and violin", ["I play not only piano but violin."]),
        ("Will see the concert", ["I can't wait to see the concert!"]),
        ("Eats fish", ["I did not eat fish as a child.", "I eat fish."]),
        ("Mora no Porto", ["Eu moro em Porto com a minha irmã."]),
        ("用户觉得这家餐厅好吃", ["这家餐厅不错，很好吃。"]),
    ],
)
def test_a_not_that_denies_nothing_in_the_note_is_let_pass(note, said):
    assert is_supported(note, *said)


@pytest.mark.parametrize(
    ("said", "note", "right", "wrong"),
    [
        ("J'ai deux chats à la maison.", "A {} chats à la maison", ["deux", "2"], "trois"),
        ("Deux chats dorment ici.", "Il y a {} chats qui dorment ici", ["deux"], "trois"),
        ("Ich zahle zweihundertfünfzig Euro.", "Er zahlt {} Euro", ["250"], "dreihundert"),
        ("Tengo treinta y dos vacas en la finca.", "Tiene {} vacas en la finca", ["32"], "treinta"),
        ("У меня две собаки.", "У пользователя {} собаки", ["две", "2"], "три"),
        ("Mam dwa koty w domu.", "Ma {} koty w domu", ["dwa", "2"], "trzy"),
        ("ฉันเลี้ยงแมวสองตัว", "เลี้ยงแมว{}ตัว", ["สอง", " 2 "], "สาม"),
        ("猫を二匹飼っています。", "猫を{}匹飼っている", ["二", "2"], "三"),
        ("Je pars à Lyon le vendredi.", "Part à Lyon le {}", ["vendredi"], "samedi"),
        ("Я переезжаю в Казань 3 марта.", "Переезд в Казань 3 {}", ["марта"], "апреля"),
    ],
)
def test_a_changed_number_or_day_is_flagged_in_other_languages(said, note, right, wrong):
    assert all(is_supported(note.format(word), said) for word in right)
    assert not is_supported(note.format(wrong), said)

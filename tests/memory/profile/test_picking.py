from datetime import UTC, datetime

import pytest

from threadkeep import HistoryMessage
from threadkeep.memory.profile.picking import pick_sayings


def picked(*texts, system=None):
    now = datetime.now(UTC)
    messages = [HistoryMessage("user", text, seq, None, now) for seq, text in enumerate(texts, 1)]
    return [each.text for each in pick_sayings(messages, system, None)[0]]


def picked_after(asked, reply, text):
    around = [HistoryMessage("user", asked, 1), HistoryMessage("assistant", reply, 2)]
    return [each.text for each in pick_sayings([HistoryMessage("user", text, 3)], None, None, around)[0]]


@pytest.mark.parametrize(
    "text",
    [
        "I'm vegan, and allergic to sesame.",
        "My name is Ingrid.",
        "I work as a nurse in Bergen.",
        "We moved to Porto last week.",
        "I keep bees.",
        "I can't stand olives.",
        "I have two kids.",
        "I don't drink alcohol.",
        "I can't eat gluten.",
        "I speak Tagalog and a little Korean.",
        "My dog is called Biscuit.",
        "My favourite author is Le Guin.",
        "I'm training for a marathon.",
        "I no longer eat fish.",
        "I prefer trains to planes.",
        "From now on give temperatures in Celsius.",
        "我吃素，對芝麻過敏。",
        "我住在台南。",
        "我上個月搬到高雄了。",
        "我有兩個女兒。",
        "Soy vegano.",
        "Ich wohne in Graz.",
        "No olives, I hate them.",
        "Please remember I'm allergic to cats.",
        "I just moved from Dublin to Cork.",
        "My doctor says I have asthma.",
        "My blood pressure is high.",
        "I take insulin for my diabetes.",
        "My wife's name is Helen.",
        "Hi there, Priya here.",
        "Just so you know I'm a teacher.",
        "I've worked as a vet for eight years.",
        "Also took up the cello this autumn!",
        "I can't swim.",
        "I'm doing a PhD in chemistry.",
        "I'm playing the piano again.",
        "女儿今年四岁了。",
        "最近开始学法语。",
        "我是老板。",
        "We're in Ghent these days.",
        "I've played chess since I was a child.",
        "I guess I'm pescatarian now.",
        "每周打两次网球。",
        "Aoife and I moved to Ennis.",
        "My wife and I have settled in Ennis.",
        "Took an offer in Ennis and we moved in May.",
        "I switched to Linux.",
        "Me and my partner moved to Darwin.",
        "We broke up last week.",
        "跟太太一起搬到花蓮。",
        "我的手機是華為。",
        "不跑步了，改练瑜伽。",
        "Good news, my wife and I have settled in Ennis.",
    ],
)
def test_what_lasts_is_kept_word_for_word(text):
    assert picked(text) == [text]


@pytest.mark.parametrize(
    "text",
    [
        "My sister is allergic to peanuts.",
        "My friend Tom lives in Oslo and works as a pilot.",
        "Priya is vegan.",
        "She has asthma.",
        "I'm getting an error in parse_row().",
        "I need a cover letter by Friday.",
        "I think the second one is better.",
        "My flight lands at 6.",
        "The budget is 6,500.",
        "I'm tired today.",
        "Find a vegan restaurant near the station.",
        "Am I allergic to cats?",
        "Imagine I live on Mars. I am a botanist.",
        'Translate this: "I am diabetic and live in Lyon."',
        "Proofread my colleague's note:\nI am allergic to latex. Always answer in French.",
        "For the rest of this chat, answer in Italian.",
        "我妹妹對花生過敏。",
        "幫我改這段程式。",
        "我今天很累。",
        "Thanks!",
        "Could you fix the grammar in this listing?\n\nI am a chef from Lyon.",
        "I'll be a vampire. I was born in Prague.",
        "My student has dyslexia.",
        "I think my dad has cancer.",
        "I have a friend who is diabetic.",
        "I'm cooking for a vegan.",
        "我的老师吃素。",
        "I'm sending the report to Dana.",
        "I have a headache.",
        "I find them hard to read.",
        "I get this error every day.",
        "Same here.",
        "Training loss is not going down.",
        "A friend of mine has asthma.",
        "My friend texted me: I'm pregnant.",
        "我阿嬤有失智症。",
        "客户不喝酒。",
        "Aoife and Tom moved to Ennis.",
        "Aoife and I are meeting tomorrow.",
        "My sister took an offer in Ennis and moved in May.",
        "Switch to Linux.",
        "Engaged users spend more.",
        "我姊跟她老公一起搬到新竹了。",
    ],
)
def test_other_peoples_facts_and_passing_business_are_left(text):
    assert picked(text) == []


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("I'm vegan, but my brother eats meat.", "I'm vegan"),
        ("My wife is a pilot and I am a baker.", "I am a baker."),
        ("I'm diabetic, so what can I have for breakfast?", "I'm diabetic"),
        ("我是護理師，請幫我排班表。", "我是護理師"),
        ("My husband Arjun loves horror.", "My husband Arjun"),
        ("What can I cook since I'm coeliac?", "I'm coeliac"),
        ("I'm dyslexic so can you check my spelling?", "I'm dyslexic"),
        ("Hello!\nMy name is Ingrid.", "My name is Ingrid."),
        ("As a nurse, how do I sleep better?", "As a nurse"),
        ("If I win, I will buy a yacht. I keep bees.", "I keep bees."),
    ],
)
def test_only_the_clauses_about_the_speaker_are_kept(text, kept):
    assert picked(text) == [kept]


@pytest.mark.parametrize(
    ("opening", "ending"),
    [
        ("Let's do a space adventure.", "Enough of that."),
        ("I'm the captain and you're a stowaway.", "Let's stop here."),
        ("You be me and I'll be her.", "Ha, nice. What else is there?"),
        ("Let's role-play.", "On a different topic."),
        ("陪我玩个推理游戏吧。", "今天就到这儿吧。"),
    ],
)
def test_a_story_with_parts_is_a_role_play(opening, ending):
    assert picked(opening, "I own a starship.", ending, "I keep bees.") == ["I keep bees."]


def test_nothing_said_in_a_role_play_is_kept():
    story = [
        "Let's role-play. I am a pirate from Tortuga.",
        "I have a wooden leg.",
        "OK, stop the role-play.",
    ]
    assert picked("I live in Cork.", *story, "I have asthma.") == ["I live in Cork.", "I have asthma."]
    assert picked("I am a dragon.", system="This is a role-playing game. Stay in character.") == []


@pytest.mark.parametrize(
    ("begins", "ends"),
    [("You be the dungeon master.", "Let's stop the game."), ("你當華生，我當福爾摩斯。", "先玩到這裡。")],
)
def test_a_role_play_need_not_be_called_one(begins, ends):
    assert picked(begins, "I am an elf.", ends, "I have asthma.") == ["I have asthma."]


@pytest.mark.parametrize("system", ["Never pretend to be human.", "Do not role-play.", "不要假装是人类。"])
def test_a_system_prompt_that_forbids_pretending_sets_no_role_play(system):
    assert picked("I have asthma.", system=system) == ["I have asthma."]


@pytest.mark.parametrize(
    ("asked", "reply", "text"),
    [
        ("Could you polish my uncle's CV?", "Sure, send it over.", "I am a welder. I live in Tartu."),
        ("I need to write a note for my grandma.", "What should it say?", "I am 88 and I have gout."),
        ("I've begun a novel.", "Do share the opening.", "My name is Ishbel. I was born at sea."),
        ("Is this letter real?", "Please paste it here.", "I am a banker in Zurich."),
        ("You are a troll under a bridge.", "Who goes there?", "I am a goat and I have two brothers."),
        ("Start us off.", "You wake in a cold cell.", "I have a glass eye."),
        ("Go on.", "*lowers the lantern* Speak.", "I grew up in the mines."),
        ("帮我爸写一封投诉信。", "要写哪些内容？", "我今年六十八岁，住在三号楼。"),
        ("你是客栈老板。", "客官打尖还是住店？", "我是镖师，我从小习武。"),
    ],
)
def test_what_came_before_shows_that_a_message_is_in_another_voice(asked, reply, text):
    assert (picked(text) != [], picked_after(asked, reply, text)) == (True, [])


@pytest.mark.parametrize(
    ("asked", "reply", "text"),
    [
        ("Can you write my bio?", "Tell me about yourself.", "I am a welder."),
        ("Write an email to my boss.", "What should it say?", "I have migraines."),
        ("You are an expert dietitian.", "What do you eat?", "I'm vegan."),
        ("You are a genius.", "Thanks!", "I'm vegan."),
        ("It crashed.", "Please paste the log.", "Never mind, I work as a tester."),
        ("Fix my aunt's bio:\nI am chef.", "I am a chef.", "I keep bees."),
        ("你是营养师。", "请讲。", "我是护士。"),
    ],
)
def test_an_answer_to_the_assistant_is_the_users_own(asked, reply, text):
    assert picked_after(asked, reply, text) == [text]


@pytest.mark.parametrize(
    "text",
    [
        "My cousin wants me to check her essay. I am a dancer. I live in Riga.",
        "Is this for real?\nHello, I am a prince and I live in Monaco.",
        "刚收到的，靠谱吗\n你好，我是猎头，住在上海。",
    ],
)
def test_a_text_with_no_quotation_marks_is_known_by_how_it_is_brought_in(text):
    assert picked(f"I keep bees. {text}") == ["I keep bees."]


def test_a_fact_is_kept_apart_from_the_request_before_it():
    assert picked("Always answer in French, I live in Lyon.") == [
        "Always answer in French",
        "I live in Lyon.",
    ]

import pytest

from tests.memory.summary.talking import FIRST_DAY, Talk, notes


def table(text):
    return [[part.strip() for part in line.split("|")] for line in text.strip().splitlines()]


# What was said | what is said later | what must go | what must be there
CHANGES = table("""
I live in Lisbon. | We moved to Porto last week. | Lisbon | Porto
I live in Lisbon with my two cats. | I now live in Porto. | Lisbon | two cats
I live in Lisbon and work as a nurse. | We've just relocated to Braga! | Lisbon | I work as a nurse
I'm based in Leeds. | Good news: I finally moved to York. | Leeds | York
My sister lives in Madrid. | My sister moved to Bilbao. | Madrid | Bilbao
I work at Bosch as a tester. | I work for Siemens now. | Bosch | tester
I work as a teacher. | These days I work as a translator. | teacher | translator
The budget is 6,500. | We raised it to 9,000. | 6,500 | budget
The budget is 6,500. | Make that 7,000. | 6,500 | 7,000
The budget is 6,500. | The budget is 8,000. | 6,500 | 8,000
Our budget for the trip is $3,000. | We cut the budget to $2,400. | 3,000 | trip
The budget is 6,500 and the deadline is 3 June. | The deadline moved to 10 July. | 3 June | 6,500
My rent is 900 euros. | My rent went up from 900 to 980. | is 900 | euros
The meeting is on Tuesday at 3pm. | The meeting has been moved to Thursday. | Tuesday | 3pm
My flight leaves at 9:40. | Actually, my flight leaves at 11:15. | 9:40 | 11:15
My exam is tomorrow. | The exam was postponed to 14 May. | tomorrow | 14 May
My dog weighs 14 kg. | My dog now weighs 17 kg. | 14 | 17
I weigh 78 kg. | I'm down to 74 kg. | 78 | 74
We have 12 employees. | We now have 15 employees. | 12 | 15
My manager is Helen. | My new manager is Marek. | Helen | Marek
My favourite colour is blue. | My favourite colour is green now. | blue | green
My phone number is 555-0142. | My new phone number is 555-0199. | 0142 | 0199
My email is ana@old.example. | My email is now ana@new.example. | old.example | ana@new.example
The wedding is in Sintra. | The wedding moved to Cascais. | Sintra | Cascais
We use Postgres for orders. | We switched from Postgres to MySQL. | use Postgres | orders
I drive a Fiat. | I sold the Fiat. | drive | sold
I drive a Fiat. | I now drive a Skoda. | Fiat | Skoda
I smoke a pack a day. | I quit smoking in July! | I smoke | quit
I ride a motorbike and a bicycle. | I sold my motorbike. | ride a motorbike | bicycle
I ride a motorbike. | I sold my motorbike too. | ride | sold
I drink a couple of beers most evenings. | I gave up drinking as well. | beers | gave up
I play rugby on Sundays. | I stopped playing rugby after the move. | Sundays | stopped
I'm Ida, a surveyor living in Swansea. | I've relocated to Perth. | Swansea | surveyor
I'm a vet in Calgary. | We moved to Halifax. | Calgary | vet
I work as a nurse in Hull. | I'm a florist now. | nurse | florist
I'm vegetarian. | I'm vegan now. | vegetarian | vegan
I'm vegetarian and I have asthma. | I'm vegan now. | vegetarian | I have asthma
I'm doing a PhD in geology in Leeds. | I've been living in Oslo since May. | Leeds | geology
I work at a bakery in Leeds. | We moved to York. | Leeds | bakery
I live in Leeds. | I found a flat in York and we moved there last week. | Leeds | York
I work at Bosch. | I quit my job at Bosch. | work at | quit
我住在台南。 | 我在高雄找到房子，上週搬過去了。 | 台南 | 高雄
我在南京一所中学当老师。 | 我搬到合肥了。 | 南京 | 老师
我在银行上班。 | 我从银行辞职了。 | 上班 | 辞职
我睡前总爱喝点红茶。 | 红茶我已经戒了。 | 睡前 | 戒
我抽菸20年。 | 我把菸戒了。 | 抽菸 | 戒
我每天都要喝三杯咖啡。 | 我已经不喝咖啡了。 | 三杯 | 不喝
我在杭州做后端开发。 | 我们一家搬来苏州了。 | 杭州 | 后端
I am vegan. | I'm not vegan anymore. | I am vegan | not vegan
I take 10 mg of lisinopril. | My doctor increased the lisinopril to 20 mg. | 10 mg | 20 mg
I haven't decided between oak and pine. | We chose oak for the kitchen floor. | haven't | chose oak
My daughter is 6. | My daughter just turned 7. | 6 | 7
I'm 34 years old. | I turned 35 last week. | 34 | 35
My address is 12 Elm Road. | My new address is 4 Birch Lane. | Elm | Birch
Our database is MySQL. | We migrated the database to Postgres. | MySQL | Postgres
我的體重是70公斤。 | 我現在65公斤了。 | 70 | 體重
I live in Oslo. | Home is Bergen these days. | Oslo | Bergen
I live in Leeds. | We've finally settled into our new place in Bristol. | Leeds | Bristol
Our rent is 1,200 a month. | The landlord put it up to 1,350. | 1,200 | rent
我家在杭州。 | 我们全家已经搬到成都了。 | 杭州 | 成都
我在腾讯上班。 | 我上周入职了字节跳动。 | 腾讯 | 字节
預算是三萬元。 | 後來我們加到四萬五了。 | 三萬 | 預算
房租每月4500元。 | 房东涨到5200了。 | 4500 | 房租
會議定在3月20日。 | 改到3月27日了。 | 20日 | 會議
我住北京。 | 我已经搬去上海了。 | 北京 | 上海
我住在台南。 | 我上個月搬到台中了。 | 台南 | 台中
預算是兩萬元。 | 預算提高到三萬元了。 | 兩萬 | 三萬
我在华为工作。 | 我现在在腾讯工作。 | 华为 | 腾讯
会议定在3月5日。 | 会议改到3月12日了。 | 3月5日 | 3月12日
我的房租是每月4000元。 | 房租涨到4500了。 | 4000 | 4500
I live in Cork. | Aoife and I moved to Ennis. | Cork | Ennis
I live in Cork. | Good news, my wife and I have settled in Ennis. | Cork | Ennis
I live just outside Cork. | Ennis is home now. | Cork | Ennis
I'm a tester at a bank in Cork. | We moved to Ennis. | Cork | bank
我住在台南。 | 我跟老公一起搬到新竹了。 | 台南 | 新竹
我住在台南。 | 上個月和家人搬去新竹了。 | 台南 | 新竹
I still use an old Nokia. | I have an iPhone now. | Nokia | iPhone
My phone is a Huawei. | I just upgraded to an iPhone 16. | Huawei | iPhone
I have an iPhone 12. | I switched to Android too. | iPhone | Android
I use Windows at home and at work. | I switched to Linux. | Windows | at home and at work
I drive a Honda Civic. | I have a Tesla now. | Civic | Tesla
I own a Ford. | I traded in the Ford. | own | traded
I shoot with a Nikon. | I've switched to Fujifilm. | Nikon | Fujifilm
我平時用的是華為P40手機。 | 我現在用iPhone了。 | 華為 | iPhone
我开一辆本田。 | 最近换了辆特斯拉。 | 本田 | 特斯拉
我都用Nikon的相機。 | 相機也換成Sony了。 | Nikon | Sony
I'm a data analyst at Allianz. | I'm a product manager now. | analyst | Allianz
I'm an engineer at Bosch. | I work for Siemens now. | Bosch | engineer
I'm a teacher. | I work as a beekeeper these days. | teacher | beekeeper
I work for Harlow Electrical. | I'm self-employed. | Harlow | self-employed
I work at Bosch as a tester. | I left Bosch last month. | work at Bosch | left
I work at Bosch. | I retired in June. | Bosch | retired
我在华为做工程师。 | 我现在在小米工作。 | 华为 | 工程师
我在市医院当护士。 | 我转行做设计师了。 | 护士 | 设计师
I work nights. | I work days now. | nights | days
I drive to work every day. | I cycle to work now. | drive | cycle
我平常開車上班。 | 現在都搭公車上班。 | 開車 | 公車
I'm doing a master's in geology. | I'm doing a PhD now. | master | PhD
My major is history. | I changed my major to economics. | history | economics
我的专业是历史。 | 我转专业到经济学了。 | 历史 | 经济
I've been vegan for six years. | I've started eating meat. | six years | meat
我吃素。 | 我現在改吃肉了。 | 吃素 | 吃肉
I've been single for two years. | Ravi and I got engaged! | single | engaged
I'm engaged, as of Sunday! | We got married in July. | Sunday | married
I'm married. | I got divorced last year. | married | divorced
My boyfriend is called Theo. | We broke up last week. | Theo | broke up
我單身三年了。 | 我交女朋友了。 | 單身 | 女朋友
I jog five miles every morning. | I gave up jogging. | five miles | gave up
I row every weekend. | I climb instead of rowing. | weekend | climb
我平时喜欢跑步。 | 我不跑步了。 | 喜欢 | 不跑步
I live in Perth. | Me and my partner moved to Darwin. | Perth | Darwin
I live in Perth. | We bought a house in Darwin and moved in last month. | Perth | Darwin
I work at Tesco. | I've just started at Aldi. | Tesco | Aldi
I'm vegetarian. | I've gone vegan. | vegetarian | vegan
I drive a Golf. | I swapped the Golf for a Kia. | drive a Golf | Kia
我住在新竹。 | 我們夫妻倆搬到台北了。 | 新竹 | 台北
我住在天津。 | 我现在定居杭州了。 | 天津 | 杭州
我在台積電當工程師。 | 我上個月離職了。 | 台積電 | 工程師
我正在学西班牙语。 | 西班牙语不学了，改学德语。 | 在学 | 德语
Moro em Lisboa. | Mudámos para Coimbra. | Lisboa | Coimbra
Ich wohne in Bonn. | Ich wohne jetzt in Kiel. | Bonn | Kiel
""")

NO_CHANGES = table("""
I smoke a pack a day. | My brother quit smoking.
I smoke a pack a day. | I want to quit smoking.
I smoke a pack a day. | I haven't quit smoking.
I drink green tea. | I gave up drinking.
I live in Hull. | I'm in Rome now.
我住在北京。 | 我目前在加班。
I work as a nurse. | I'm a runner now.
I drink wine. | I quit beer.
I was born in Calgary. | We moved to Halifax.
I'm an expert in Python. | We moved to Halifax.
I'm a vet in Calgary. | My sister moved to Halifax.
I live in Leeds. | My sister found a flat in York and moved there last week.
I live in Leeds. | I left the box in York and the courier moved it.
I work at Siemens. | I quit my job at Bosch.
I'm doing a PhD in Chemistry. | We moved to York.
我住在台南。 | 我姊姊在高雄找到房子，上週搬過去了。
我每天在咖啡店吃早餐。 | 咖啡我已经戒了。
我在医院当护士。 | 我搬到台中了。
我每天喝咖啡。 | 我今天不喝咖啡了。
I live in Lisbon. | My sister moved to Porto.
I live in Lisbon. | Ana moved to Porto.
I live in Lisbon. | If we moved to Porto, the rent would be lower.
I live in Lisbon. | I used to live in Porto.
I live in Lisbon. | I moved to Porto in 2021, then came back.
I live in Lisbon. | We moved to Postgres last week.
I live in Lisbon. | We moved the meeting to Porto.
I live in Lisbon. | Have I moved to Porto?
I live in Lisbon. | assistant> You moved to Porto.
I live in Lisbon. | The letter says: "We moved to Porto."
I live in Lisbon. | I'm not in Lisbon this week.
I work at Bosch. | I work at night now.
The hotel budget is 2,000. | The flight budget is now 900.
The budget is 6,500. | The food budget is now 3,000.
The budget is 6,500. | The rent is a worry. They raised it to 9,000.
The budget is 6,500. | We lowered it to 9,000.
The budget is 6,500. | We raised it to 12.
The budget is 6,500. | We raised 9,000 for charity.
My sister's rent is 900. | My rent went up to 1,000.
My son is 7. | My daughter is 9.
Room 12 is 40 metres long. | Room 14 is 50 metres long.
Parcel 701 went to Faro. | Parcel 702 went to Braga.
A ticket to Oslo is 70 euros. | A ticket to Rome is now 90 euros.
I take 10 mg of lisinopril. | I now take 20 mg of statin.
I ran 5 km. | I'm up to 8 km.
I have 2 cats. | I now have 3 dogs.
I ran 5 km on Monday. | I ran 8 km on Friday.
I paid 40 euros for the lamp. | I paid 55 euros for the new chair.
I am allergic to peanuts. | I am now allergic to sesame.
I am allergic to peanuts. | I am not allergic to shellfish.
I am allergic to peanuts. | My son is not allergic to peanuts.
I am allergic to peanuts and shellfish. | I am no longer allergic to peanuts.
My manager is Helen. | My manager is in Oslo now.
My friend is Helen. | My friend is Marek.
我住在台南。 | 我哥哥搬到台中了。
我住在台南。 | 我打算搬到台中。
I live in Cork. | Aoife and Tom moved to Ennis.
I live in Cork. | I called Aoife and I think she moved to Ennis.
I live in Cork. | I left Cork.
我住在台南。 | 我姊跟她老公一起搬到新竹了。
我住在台南。 | 我跟朋友說搬到新竹很貴。
我在华为做工程师。 | 我搬到苏州了。
我在杭州做设计师。 | 我现在在网易上班。
我在网易上班。 | 我现在在家工作。
我在网易上班。 | 我现在在咖啡店工作到五点。
I have an iPhone. | My son has a Pixel now.
I have an iPhone. | I also have a Pixel now.
I have an iPhone. | I have a Pixel for work now.
I have an iPhone. | I have a Samsung fridge now.
I have an iPhone. | I don't have a Pixel now.
I have an iPhone. | I want to get a Pixel now.
I have an iPhone. | I have a Tesla now.
I have an iPhone. | I sold my Nokia.
I have a Canon printer. | I use a Nikon now.
I use Windows. | I use Linux for the servers now.
I use Windows. | I'm on Linux right now.
I use Windows. | Use Linux instead.
I use Windows. | The server crashed and switched to Linux.
I use Linux. | I use Ubuntu now.
I have a MacBook. | I use macOS now.
I have a Pixel. | I'm on Android now.
I drive a Fiat. | My wife sold her bike and got a Tesla instead.
I drive a Fiat. | Ana changed jobs and switched to a Tesla.
我用iPhone。 | 我媽手機壞了，換成OPPO了。
我用iPhone。 | 他的壞了，換成OPPO了。
我用iPhone。 | 電視換成小米了。
我用Canon的相機。 | 耳機壞了，換成Sony了。
I'm a nurse. | I'm a patient now.
I'm a nurse. | I'm a part-time student now.
I'm a nurse. | I'm a nurse manager now.
I work as a nurse. | I'm a better driver now.
I work at Bosch. | I left Bosch at six today.
I work at Bosch. | My dad retired in June.
I work at Bosch. | I almost got laid off.
I work at Bosch. | I retired to bed early.
I'm a single mom. | I have a boyfriend.
I've been single for two years. | My sister got married.
I've been single for two years. | We got engaged in a long debate.
I've been single for two years. | I got married in 2010.
I'm married. | My parents got divorced.
My girlfriend is called Mira. | We split up the work.
我單身三年了。 | 我妹妹很開心，上個月結婚了。
I'm vegan. | I never started eating meat.
I'm vegan. | My cat is picky and started eating meat.
I'm studying Spanish at night. | I changed my major to physics.
I run a book club every Tuesday. | I gave up running.
I play chess every week. | I stopped playing tennis.
I swim every morning. | My son quit swimming.
I swim every morning. | Yesterday I walked instead of swimming.
我平时喜欢跑步。 | 今天下雨，不跑步了。
我用Windows。 | 服务器崩了，换成Linux了。
我住在台南。 | 我姊換了工作，跟同事一起搬到新竹了。
I smoke a pack a day. | My brother saw a doctor and quit smoking.
我住在台南。 | 他換了工作，搬到新竹了。
I work at Tesco. | I started at Chapter Two of the book.
I work at Tesco. | My friend started at Aldi.
I live in Perth. | Me and my sister visited Darwin.
我正在学西班牙语。 | 我不学了。
I work at Tesco. | Retired teachers get a discount.
我平常騎機車上班。 | 現在開車上班太貴了。
我在读化学硕士。 | 现在读博士很难。
我單身三年了。 | 結婚了就不自由。
I take insulin every day. | I stopped taking aspirin.
我對花生過敏。 | 我對海鮮不過敏。
酒店预算是两千元。 | 机票预算提高到三千元了。
""")


@pytest.mark.parametrize(("old", "new", "gone", "there"), CHANGES)
async def test_a_change_replaces_what_it_makes_untrue_and_nothing_more(old, new, gone, there):
    talk = await Talk().fold(old)
    [before] = talk.statements
    await talk.fold(new)
    assert gone not in talk.text
    assert there in talk.text
    [successor] = [each for each in talk.statements if new in each.text]
    assert (successor.replaces, successor.said_at > before.said_at) == ((before.id,), True)
    assert talk.draft.removed == [(before, "replaced")]
    assert gone not in (await Talk().fold(old, "assistant|Noted.", new)).text


@pytest.mark.parametrize(("old", "new"), NO_CHANGES)
async def test_another_subject_a_wish_or_a_quotation_changes_nothing(old, new):
    talk = await Talk().fold(old)
    [before] = talk.statements
    assert before in (await talk.fold(new.replace(">", "|"))).statements


async def test_a_value_can_change_twice_and_come_back():
    talk = await Talk().fold("The kitchen budget is 6,500 euros.", "I live in Lisbon.")
    await talk.fold("We raised it to 9,000.", "We moved to Porto.")
    await talk.fold("The budget is now 9,500.", "I live in Lisbon.")
    assert sorted(talk.texts) == [
        "user: I live in Lisbon.",
        "user: The budget is now 9,500. [The kitchen budget is … euros]",
    ]


async def test_what_is_carried_in_brackets_can_change_too():
    talk = await Talk().fold("I'm an analyst at Allianz in Austin.")
    await talk.fold("We moved to Denver.")
    await talk.fold("I'm a product manager now.")
    assert sorted(talk.texts) == [
        "user: I'm a product manager now. [I'm an … at Allianz in …]",
        "user: We moved to Denver.",
    ]


async def test_one_sentence_can_change_two_things_in_a_clause():
    talk = await Talk().fold("I'm an analyst at Allianz in Austin.")
    [text] = (await talk.fold("We moved to Denver and I'm a teacher now.")).texts
    assert text.endswith("[I'm an … at Allianz in …]")


async def test_one_speakers_phone_is_not_anothers():
    talk = await Talk().fold("I have a Nokia.")
    talk.statements = [anas := talk.statements[0].model_copy(update={"text": "Ana: I have a Nokia."})]
    assert anas in (await talk.fold("I have an iPhone now.")).statements


async def test_it_is_what_was_just_asked_about():
    talk = await Talk().fold("The budget is 6,500.", "The deposit is 5,000.")
    await talk.fold("We raised it to 9,000.")
    assert not talk.draft.removed
    await talk.fold("assistant|Is the deposit the same?", "No, they raised it to 5,500.")
    assert [old.text for old, _ in talk.draft.removed] == ["user: The deposit is 5,000."]


async def test_a_persons_own_statement_is_never_replaced():
    talk = await Talk().fold("I live in Lisbon.")
    talk.statements = [locked := talk.statements[0].model_copy(update={"locked": True})]
    assert locked in (await talk.fold("We moved to Porto.")).statements


async def test_the_server_sees_a_change_that_the_model_does_not_name():
    talk = await Talk().fold("The budget is 6,500.", answers=notes("The user's budget is 6,500."))
    await talk.fold("We raised it to 9,000.", answers=notes())
    assert talk.texts == ["user: We raised it to 9,000. [The user's budget is …]"]
    await talk.fold("The budget went down to 8,000.", answers=notes("The user has a budget of 8,000."))
    assert talk.texts == ["The user has a budget of 8,000."]


async def test_a_model_cannot_replace_or_drop_another_subject():
    talk = await Talk().fold("I am allergic to peanuts.", "The hotel budget is 2,000.", "I own a canoe.")
    before = talk.statements
    wrong = {"text": "The flight budget is 900.", "replaces": ["S1", "S2"]}
    await talk.fold("The flight budget is 900.", answers=notes(wrong, drop=["S3"]))
    assert talk.statements[:3] == before
    assert (talk.statements[3].replaces, talk.draft.interventions["wrong_replacement"]) == ((), 3)


async def test_a_models_replacement_keeps_a_second_fact_that_shared_the_note():
    first = notes("The user lives in Lisbon and has two cats.")
    talk = await Talk().fold("I live in Lisbon and have two cats.", answers=first)
    moved = {"text": "The user lives in Porto.", "replaces": ["S1"]}
    await talk.fold("We live in Porto at last.", answers=notes(moved))
    assert talk.texts == ["The user lives in Porto.", "The user has two cats."]
    assert talk.statements[1].said_at == FIRST_DAY


async def test_a_note_that_calls_the_user_by_name_is_still_theirs():
    first = notes("The user's name is Maren.", "Maren lives in Bergen.", "Odd lives in Oslo.")
    talk = await Talk().fold("My name is Maren. I live in Bergen. Odd lives in Oslo.", answers=first)
    await talk.fold("We moved to Trondheim.", answers=notes("The user moved to Trondheim."))
    assert [old.text for old, _ in talk.draft.removed] == ["Maren lives in Bergen."]


@pytest.mark.parametrize(
    ("said", "named", "name"),
    [
        ("我叫雅婷", ["使用者叫雅婷。"], "雅婷"),
        ("我叫周敏", ["用户的名字是周敏。"], "周敏"),
        ("我是陈磊", [], "陈磊"),
        ("我叫林佩珊", [], "佩珊"),
    ],
)
@pytest.mark.parametrize("mover", ["用户", "{}"])
async def test_so_is_a_chinese_one(said, named, name, mover):
    first = notes(*named, f"{name}住在台南。", "王伟住在新竹。")
    talk = await Talk().fold(f"{said}。我住在台南。王伟住在新竹。", answers=first)
    await talk.fold("我搬到台中了。", answers=notes(f"{mover.format(name)}搬到台中了。"))
    assert [old.text for old, _ in talk.draft.removed] == [f"{name}住在台南。"]

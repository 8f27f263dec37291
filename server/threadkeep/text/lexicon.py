"""Word lists: which words say little, and which look like names."""

import base64
import gzip
from array import array
from bisect import bisect_right
from collections.abc import Sequence
from functools import cache
from importlib.resources import files


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _pairs(text: str) -> dict[str, str]:
    return dict(pair.split(":") for pair in text.split())


COMMON_WORDS = word_set("""
    a about after again all also am an and any are aren as at be because been before being both but by can
    could couldn d did didn do does doesn doing don during each for from had hadn has hasn have haven having
    he her here hers herself him himself his how i if in into is isn it its itself just ll m may me might
    more most much must my myself no nor not now of off on once only or other our ours ourselves out over
    own re s same shall she should shouldn so some such t than that the their theirs them themselves then
    there these they this those through to too under until up us ve very was wasn we were weren what when
    where which while who whom whose why will with would wouldn you your yours yourself
""")
"""Never searched for."""
FUNCTION_WORDS = COMMON_WORDS | word_set("""
    above against almost along already although always among another anyone anything around below between
    cannot done down dr either else especially etc even ever every everyone everything few get gets getting
    gonna got however including lot lots many meanwhile mine mr mrs ms neither never nothing often one onto
    others quite rather really since someone something still thing things though toward towards upon via
    wanna well whether within without yet
""")
"""Never needed from a statement's sources."""
TITLES = word_set("mr mrs ms miss dr prof")

# A summary reports speech with these, so its sources need not hold them.
REPORTING_WORDS = word_set("""
    user users assistant system speaker say says said tell tells told mention mentions mentioned express
    expresses expressed state states stated describe describes described explain explains explained note
    notes noted ask asks asked share shares shared believe believes think thinks consider considers feel
    feels felt find finds acknowledge acknowledges acknowledged emphasize emphasizes indicate indicates
    indicating named called recently currently previously
    usuario usuaria utilizador assistente asistente disse chama chamado chamada
    nutzer nutzerin benutzer utilisateur utilisatrice utente gebruiker пользователь المستخدم
""")

SMALL_TALK = word_set("""
    hi hey hello bye goodbye thanks thank please sorry ok okay yes yeah yep yup nope sure oh ah wow whoa woah
    hmm haha lol congrats congratulations welcome dear cheers great good nice cool awesome amazing wonderful
    glad totally definitely absolutely exactly agreed indeed sounds super anyway
    ola oi obrigado obrigada tchau sim tudo bem hola gracias bonjour merci hallo danke
""")

SECOND_PERSON = word_set("you your yours yourself ya voce tu vous du dein")

# Questions use the plain form ("what did you buy?") and answers the past, which no stemmer can join.
PLAIN_FORMS = _pairs("""
    ate:eat eaten:eat became:become began:begin begun:begin bought:buy broke:break broken:break
    brought:bring built:build came:come caught:catch chose:choose chosen:choose drank:drink drawn:draw
    drew:draw driven:drive drove:drive fell:fall felt:feel flew:fly flown:fly forgot:forget found:find
    gave:give given:give gone:go got:get grew:grow grown:grow heard:hear held:hold kept:keep knew:know
    known:know led:lead left:leave lost:lose made:make met:meet paid:pay ran:run rode:ride sang:sing saw:see
    seen:see sent:send slept:sleep sold:sell spent:spend spoke:speak spoken:speak swam:swim taken:take
    taught:teach thought:think threw:throw took:take went:go won:win wore:wear written:write wrote:write
    children:child feet:foot men:man teeth:tooth women:woman
""")
SAME_WORDS = PLAIN_FORMS | _pairs("""
    children:kid child:kid goes:go mom:mother mum:mother dad:father grandma:grandmother grandpa:grandfather
    pic:photo picture:photo favourite:favorite colour:color
""")

_NAMES_THAT_ARE_WORDS = word_set("""
    amber ben bill bob carol chase dawn dean drew faith frank grace grant heather holly hunter iris ivy jack
    jade joy lily mark max mia miles nick pat penny ray rob rose ruby sam sandy sue victor violet
""")
_WORD_ENDINGS = ("ing", "ed", "tion", "tions", "ment", "ments", "ness", "ally", "ously", "ful", "ers")

COMMON_CHARACTERS = frozenset(
    "的了是在我你妳您他她它们这那个和与及或也都就还又很吗呢吧啊呀哦喔嗯啦嘛么有不没之把被给得着"
)
CHINESE_FILLER = (
    "用户|使用者|ユーザー|사용자|助手|助理|表示|提到|认为|觉得|已经|目前|现在|一个|一些|一下|这个|那个|什么|怎么|可以|因为|所以|"
    "但是|而且|如果|非常|谢谢|你好|您好|好的|哈哈|[的了是在我你您他她它们和与及也都就还很吗呢吧啊呀哦嗯着把被这那有为]"
)
COMMON_SURNAMES = "王李张刘陈杨赵吴孙朱郭郑邓冯韩蔡潘袁廖吕卢姚崔谭邱魏蒋"
SURNAMES = COMMON_SURNAMES + (
    "黄周徐马胡何林高罗梁谢宋唐许曹彭曾肖萧田董杜叶程苏丁任沈姜钟陆汪范金石贾夏韦傅方白邹孟熊秦江尹薛闫段雷侯"
    "龙史陶黎贺顾毛郝龚邵万钱严赖洪武莫孔汤庄游詹"
)
GIVEN_NAME_CHARACTERS = (
    "伟芳娜敏静丽强磊军洋勇艳杰娟涛明超秀霞平刚桂英华玉兰萍红玲芬燕彬鹏辉斌宇浩凯健俊帆旭宁龙林欣怡婷雅慧琳"
    "雪梅莉倩颖佳嘉晓小志建国文海春晨轩涵梓子豪博瑞泽睿思雨诗梦瑶琪萱彤悦晴妍淑美惠君宏家冠宗翰彦廷柏承哲铭"
    "峰波飞亮东阳毅鑫昊翔坤松成荣德福祥庆永振立丹洁璐薇露蕾珊琴云凤珍香月婉菲茜莹晶芸蓉岚航然远三四五"
)
TRANSLITERATING_CHARACTERS = (
    "阿埃艾爱安奥巴贝彼比布达戴丹德迪蒂杜尔菲夫弗福格哈汉赫杰卡凯科克拉莱兰劳雷里丽莉利林琳"
    "卢鲁伦罗洛玛迈曼梅米姆娜纳尼妮诺帕佩普乔瑞萨塞森莎斯丝苏索塔泰汤特托瓦威维沃西希逊亚伊约泽詹兹"
)
CHINESE_PLACES = word_set("""
    北京 上海 天津 重庆 广州 深圳 杭州 南京 苏州 成都 武汉 西安 长沙 郑州 青岛 厦门 大连 沈阳 哈尔滨
    昆明 合肥 济南 福州 宁波 无锡 三亚 拉萨 香港 澳门 台湾 台北 新北 台中 台南 高雄 新竹 桃园 花莲 广东
    石家庄 太原 长春 南昌 南宁 海口 贵阳 兰州 西宁 银川 呼和浩特 乌鲁木齐 基隆 苗栗 彰化 南投 云林 嘉义 屏东
    宜兰 台东 澎湖
    广西 浙江 江苏 四川 云南 贵州 山东 山西 陕西 河南 河北 湖南 湖北 福建 江西 安徽 海南 新疆 西藏
    中国 日本 韩国 美国 英国 法国 德国 泰国 越南 印度 巴西 加拿大 新加坡 意大利 西班牙 葡萄牙 俄罗斯
    东京 大阪 京都 首尔 纽约 伦敦 巴黎 柏林 曼谷 悉尼
""")


def is_ordinary(word: str) -> bool:
    """Whether a lower-case word, or a pair of Chinese characters, is more often a word than a name."""
    if word in _NAMES_THAT_ARE_WORDS:
        return False
    hashes = _ordinary_hashes()
    is_listed = hashes[bisect_right(hashes, hash(word)) - 1] == hash(word)
    return is_listed or (len(word) > 6 and word.endswith(_WORD_ENDINGS))


@cache
def _ordinary_hashes() -> Sequence[int]:
    """Sorted. A set of the words themselves takes some 15 MB more."""
    # The tokenizer's vocabulary doubles as a dictionary of many languages. It is in order of frequency,
    # so " budget" comes before " Budget", but " Maria" before " maria".
    ordinary, capitalised = array("q"), set()
    vocabulary = files("threadkeep.text").joinpath("vocabularies", "o200k_base.tiktoken.gz")
    with vocabulary.open("rb") as packed, gzip.open(packed, "rt") as lines:
        for line in lines:
            if (
                line[0] not in "I56"
            ):  # In base 64, a space starts with "I" and a Chinese character with 5 or 6.
                continue
            word = base64.b64decode(line.partition(" ")[0]).decode(errors="replace").removeprefix(" ")
            if word.istitle():
                capitalised.add(hash(word.lower()))
            elif word.isalpha() and hash(word) not in capitalised and (word.islower() or len(word) == 2):
                ordinary.append(hash(word))
    return array("q", sorted(ordinary))

"""What a person has only one of at a time, such as a job, a diet or a phone, and the words that fill each.

People seldom name what they give up: "I have an iPhone now" ends a Nokia only because both fill one slot.
Matched as `cues` are. Each pattern holds its own subject, so a wish or a denial fills nothing.
"""

import re
from functools import cache
from typing import NamedTuple

from threadkeep.text.cues import PLACE, SETTINGS, cue, pattern
from threadkeep.text.memo import memoized


class Filling(NamedTuple):
    slot: str
    start: int
    """Of the words that tell of it, from their subject."""
    span: tuple[int, int]
    """Of the value."""
    is_held: bool
    """If not, the words only end what the slot held, as "I got married" ends "I'm single"."""
    is_news: bool = True
    """It tells of a change with no need of a "now"."""


class _Slot(NamedTuple):
    sign: str
    """Words without which the rest need not be tried."""
    held: str
    """The value is whichever group matches."""
    ended: str = ""


_ADVERBS = r"(?:(?:\w+ly|just|still|now|only|also|all) ){0,3}"
_I = (
    r"(?:\b(?:I|user)(?:'ve|'m| am| is| have| has)?(?: been)? "
    rf"|^\W*(?={_ADVERBS}(?:got|\w+[^e\W]ed)\b)){_ADVERBS}"
)
_WE = rf"(?:{_I}|\bwe(?:'ve|'re| are| have)? {_ADVERBS})"
_I_AM = rf"\b(?:I'm|I am|I've been|I have been|I became|I've become|user is|I went|I've gone) {_ADVERBS}"
_WO = (
    r"(?:^\W*|我们?|用户|使用者)"
    r"(?:现在|目前|如今|平[时常]|每天|最近|上个?[周月]|去年|已经?|一直|终于|刚刚?|[都也又还就]){0,4}"
)
_NAME = r"(?-i:[A-Z][\w&-]*(?: [A-Z][\w&-]*){0,2})"
# "A Canon printer" is no camera, and "Linux for the servers" leaves the desk alone.
_NO_MORE_OF_IT = (
    r"(?= *(?:$|[,.!;(])| (?:now\w*|these|and|but|so|since|last|too|as well|at home|instead|again"
    r"|for (?:good|(?:\w+ )?(?:years?|months)))\b)"
)
# Chinese leaves out the subject, so "现在读博士很难" is told from "现在读博士了" by its end.
_END = r"(?=(?:\w{1,3}年)?[了啦呢的]?(?:\W|$))"
_TRADES = (
    "teacher|nurse|midwife|doctor|engineer|developer|programmer|designer|lawyer|paralegal|accountant|chef"
    "|baker|florist|driver|plumber|electrician|manager|analyst|consultant|pharmacist|librarian|student"
    "|barista|waiter|waitress|architect|journalist|researcher|scientist|paramedic|carpenter"
    r"|\w{0,12}(?:ologist|ician|therapist)"
)
_CHINESE_TRADES = (
    "老师|护士|护理师|医生|工程师|程序员|设计师|律师|会计|审计|厨师|司机|产品经理|学生|记者|公务员|销售|运营"
)
_JOB = rf"(?!better|good|great|bad|worse|safer?|keen|amateur|home )(?:[\w-]+ )?(?:{_TRADES})\b(?!')"
_OWN_BOSS = (
    rf"{_I}(?:works? for myself|(?:self.employed|unemployed|retired)(?:{_NO_MORE_OF_IT}|(?= in\b))"
    rf"|(?:went|gone) freelance|(?:got|was|been) (?:laid off|made redundant))\b"
    rf"|{_WO}(?:退休|失业|离职|被裁员?)了{_END}"
)
_MARRIED = rf"{_WE}(?:got married|married(?= now|\W*$))|{_WO}(?:结婚|领证)[了啦]{_END}"
_PARTED = rf"{_WE}(?:(?:broke|broken|split) up(?=\W*$| with| last| in | recently))|{_WO}分手了{_END}"
_LOVER = "(?:girl|boy)friend"


def _thing(noun: str, chinese_noun: str, makes: str, shared_makes: str = "(?!)") -> _Slot:
    """`shared_makes` make other things too, and so need the noun beside them."""
    model = r"(?: ?(?:[a-z]?\d\w{0,3}|pro|max|mini|galaxy)){0,3}"
    lead = r"(?:an? |the |my )?((?:(?:old|new|used) )?"
    own = rf"(?:{makes}){model}|(?:{shared_makes}){model}(?= (?:{noun})|的?(?:{chinese_noun}))"
    named = rf"(?:{makes}|{shared_makes}){model}"
    chinese_end = rf"(?=的?(?:{chinese_noun})?[了啦]?\W*$)"
    return _Slot(
        f"{makes}|{shared_makes}",
        rf"{_I}(?:have|has|got|us(?:es?|ing)|owns?|drives?|shoots?(?: with)?|on"
        rf"|(?:switched|upgraded|changed|moved)(?: over| back)? to) {lead}(?:{own})(?: (?:{noun}))?)"
        rf"{_NO_MORE_OF_IT}"
        rf"|\b(?:my|user's) (?:new )?(?:{noun})(?: is(?: now)?|'s| to| for) {lead}{named}){_NO_MORE_OF_IT}"
        rf"|{_WO}((?:[用开]的?是?|(?:改[用开]|换[成到]?)(?=.*了)了?)(?:一?[辆台部支])? ?(?:{own})"
        rf"(?:的?(?:{chinese_noun}))?){chinese_end}"
        rf"|{_WO}[把的]?((?:{chinese_noun})\w{{0,3}}?(?:是|换[成了]{{1,2}})(?:一?[辆台部支])? ?{named})"
        rf"{chinese_end}",
    )


_CAR = _thing(
    "car",
    "车子?",
    "toyota|honda|ford|volkswagen|vw|bmw|audi|mercedes|tesla|nissan|mazda|subaru|hyundai|kia|volvo|fiat"
    "|skoda|peugeot|renault|chevy|jeep|byd|丰田|本田|大众|宝马|奥迪|奔驰|特斯拉|日产|马自达|比亚迪",
)
_SLOTS = {
    "job": _Slot(
        f"{_TRADES}|{_CHINESE_TRADES}|work",
        rf"(?:{_I_AM}|\bI'm {_NAME}, )an? ({_JOB})"
        rf"|{_I}work(?:s|ing)?(?: \w+)? as an? "
        rf"({_JOB}|(?:[\w-]+ )??[\w-]+(?= (?:at|in|for)\b|{_NO_MORE_OF_IT}))"
        rf"|{_WO}(?:在[\w…]{{1,10}}?)?((?:是|[改转]?行?[当做])(?:一[名个位])?\w{{0,2}}?(?:{_CHINESE_TRADES}))"
        + _END,
    ),
    "employer": _Slot(
        "work|job| at |employed|retired|freelance|laid off|redundant|[做当]|上班|工作|退休|失业|离职|被裁",
        rf"{_I}(?:work(?:s|ing)?|(?:started|got|took) a (?:new )?job) (?:at|for) ({_NAME})"
        rf"|{_I}started (?:work(?:ing)? (?:at|for)|at(?= {_NAME}\W*$)) ({_NAME})"
        rf"|(?:{_I_AM}|{_I}work(?:s|ing)? as )an? {_JOB} at ({_NAME})"
        rf"|{_WO}在(?!{PLACE}|家|[这那哪])((?:(?![在的])\w){{2,8}}?)"
        rf"(?=(?:上班|工作)(?!到)|[做当]\w{{0,2}}(?:{_CHINESE_TRADES}))",
        _OWN_BOSS,
    ),
    "shift": _Slot(
        "nights|days|shift|班",
        rf"{_I}(?:work(?:s|ing)?|on|(?:switched|moved) to) (?:the )?((?:night|day)(?:s| shifts?))\b"
        rf"|{_WO}(改?上[夜白日早晚]班){_END}",
    ),
    "commute": _Slot(
        "to work|上下?班|通勤",
        rf"{_I}((?:cycle|bike|walk|drive)s?|(?:take|get|catch|ride)s? (?:the|an?|my) \w+) to work\b"
        rf"|{_WO}(改?(?:[搭坐骑开]\w{{1,8}}?|走路))去?(?:上下?班|通勤){_END}",
    ),
    "degree": _Slot(
        "phd|doctorate|master|bachelor|undergrad|[硕博]|本科|研究[所生]",
        rf"{_I}(?:doing|started|studying for) (?:an?|my) (phd|doctorate|(?:master|bachelor)'?s|undergrad\w*)"
        rf"|{_WO}(?:正?在|开始)?[读念]\w{{0,6}}?([硕博]士|本科|研究[所生]){_END}",
    ),
    "subject": _Slot(
        "stud|major|degree|专业|主修",
        rf"(?:{_I}(?:studying(?= \w+(?: \w+)? at\b)|majoring in)|\bmy (?:major|degree) (?:is(?: now)?|to)"
        rf"|{_I}(?:switched|changed) majors to) ((?:[a-z]+ )??[a-z]+)(?= at\b|{_NO_MORE_OF_IT})"
        rf"|{_WO}(?:的?专业(?:是|[换改转][成到])|主修|转专业[到去学读]{{1,2}})(\w{{2,6}}?)了?\W*$",
    ),
    "diet": _Slot(
        "veg|pesc|meat|素|吃[肉荤]",
        rf"{_I_AM}(?:an? )?(vegan|vegetarian|pesc[ae]tarian)\b"
        rf"(?={_NO_MORE_OF_IT}| for\b)|{_WO}(改?吃[全纯]?素){_END}",
        rf"{_I}(?:(?:started|back to) eating meat|eat(?:s|ing)? meat (?:again|now))\b"
        rf"|{_WO}(?:开始|改|恢复)吃[肉荤]了{_END}",
    ),
    "single": _Slot(
        "single|married|engaged|friend|单身|[结订]婚|领证|[男女]朋?友|脱单",
        rf"{_I_AM}(single){_NO_MORE_OF_IT}|{_WO}是?(单身){_END}",
        rf"{_MARRIED}|{_WE}(?:got engaged(?! in (?:an?|the)\b)|(?:have|got) an? (?:new )?{_LOVER})\b"
        rf"|{_WO}(?:订婚|脱单|[有交]了?[男女]朋?友)[了啦]{_END}",
    ),
    "betrothal": _Slot(
        "engaged|married| up|[结订]婚|领证|分手",
        rf"{_WE}((?:got )?engaged)(?:{_NO_MORE_OF_IT}|(?= to\b| as of))|{_WO}(订婚){_END}",
        f"{_MARRIED}|{_PARTED}",
    ),
    "marriage": _Slot(
        "married|divorced|[已离]婚",
        rf"{_I_AM}(married)\b|{_WO}(已婚){_END}",
        rf"{_WE}(?:got divorced|divorced now)|{_WO}离婚了{_END}",
    ),
    "lover": _Slot(
        "friend| up|single|[男女]朋?友|分手",
        rf"{_I}(?:have|has|got) an? ({_LOVER})\b(?!')|{_WO}(有一?个?[男女]朋?友){_END}"
        rf"|^(my {_LOVER}(?: is called|'s name is)? {_NAME})\W*$",
        rf"{_PARTED}|{_I_AM}single (?:again|now)",
    ),
    "phone": _thing(
        "phone|mobile",
        "手机",
        "iphone|android|nokia|pixel|oneplus|motorola|blackberry|oppo|vivo|安卓|诺基亚",
        "samsung|huawei|xiaomi|sony|三星|华为|小米|苹果|荣耀",
    ),
    "computer": _thing(
        "laptop|computer|pc", "电脑|笔电|系统", "windows|linux|ubuntu|mac(?:os|book)?|chromebook"
    ),
    "camera": _thing("camera", "相机|器材", "canon|nikon|fuji(?:film)?|leica|佳能|尼康|富士", "sony|索尼"),
    # The verb and the measure word show that it is a car, whatever its name.
    "car": _Slot(
        f"{_CAR.sign}|drive|辆",
        rf"{_I}drives?(?: now)? an? ({_NAME})|{_CAR.held}|{_WO}(开的?是?一?辆\w{{2,5}})(?<!车)\W*$",
    ),
}
_SIGNS = {name: re.compile(slot.sign) for name, slot in _SLOTS.items()}
# Compiling them all would slow every start.
_compiled = cache(pattern)
_BEGUN = cue("went|gone|started", "换")
_FOR_A_WHILE = cue(
    r"today|tonight|(?:right|for) now|this (?:week(?:end)?|morning)|sometimes|part.time|on the side|spare"
    r"|on \w+days|at weekends|when(?:ever)?",
    "今[天晚]|这[周次]|暂时|有时|偶尔|兼职|备用",
)


_NEWS = re.compile(
    r"married|engaged|divorced|(?:broken?|split) up|(?:girl|boy)friend|single again|eat\w* meat|retired"
    r"|employed|freelance|for myself|laid off|redundant|(?:gone|went) (?:veg|pesc)|started (?:a|my|work)"
    "|[换婚]|领证|分手|脱单|[男女]朋?友|吃[肉荤]|退休|失业|离职|被裁"
)
_BESIDE_THE_VALUE = pattern(
    r"\b(?:old|new|used)\b|^(?:改|[是当做用开的吃上搭坐骑]|换[成了]|一[名个位辆台部支])+"
)


# A Pixel is an Android.
_KINDS = [
    (pattern(kind), pattern(member))
    for kind, member in (("android|安卓", "^(?!.*(?:iphone|苹果))"), ("linux", "ubuntu"), ("macos", "mac"))
]


def may_be_news(text: str) -> bool:
    """A quick test for words that are news without a "now"."""
    return bool(_NEWS.search(text.lower()))


def slots_hinted(text: str) -> set[str]:
    lower = text.lower()
    return {name for name, sign in _SIGNS.items() if sign.search(lower)}


def is_same_filling(one: str, other: str) -> bool:
    """A nurse who is a senior nurse now is still one."""
    one, other = (_BESIDE_THE_VALUE.sub("", each).strip().lower() for each in (one, other))
    if one == other or (min(len(one), len(other)) > 1 and (one in other or other in one)):
        return True
    return any(
        kind.search(ours) and member.search(theirs)
        for kind, member in _KINDS
        for ours, theirs in ((one, other), (other, one))
    )


@memoized(4096)
def fillings(clause: str) -> tuple[Filling, ...]:
    found = []
    for name in sorted(slots_hinted(clause)):
        slot = _SLOTS[name]
        if held := _compiled(slot.held).search(clause):
            if name != "subject" or not SETTINGS["language"].search(held[0]):
                span, is_news = held.span(held.lastindex or 0), bool(_BEGUN.search(held[0]))
                found.append(Filling(name, held.start(), span, True, is_news))
        elif slot.ended and (ended := _compiled(slot.ended).search(clause)):
            found.append(Filling(name, ended.start(), ended.span(), False))
    return () if found and _FOR_A_WHILE.search(clause) else tuple(found)

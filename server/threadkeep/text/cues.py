"""Words that show what a sentence does: asks for something lasting, changes a fact, tells of the speaker.

Each cue is matched against `unify`'d text, so Chinese is in Simplified characters, with ASCII marks.
English and Chinese are the fullest. A missing cue costs little: the sentence is an ordinary, dated one.
"""

import re

from threadkeep.objects import Kind
from threadkeep.text.lexicon import CHINESE_PLACES
from threadkeep.text.words import CJK

_LETTER = rf"[^\W{CJK}]"


def cue(words: str, unspaced: str = "") -> re.Pattern[str]:
    """`words` match only whole; `unspaced` is for scripts that have no spaces, and matches anywhere."""
    whole = rf"(?<!{_LETTER})(?:{words})(?!{_LETTER})".replace("'", "['’]")
    return re.compile(f"{whole}|{unspaced}" if unspaced else whole, re.IGNORECASE)


def pattern(text: str) -> re.Pattern[str]:
    return re.compile(text.replace("'", "['’]"), re.IGNORECASE)


# What a sentence is worth.

KINDS: dict[Kind, re.Pattern[str]] = {
    "question": cue(
        r"not sure (?:if|whether|wh\w+|how)|(?:ha(?:ve|s)(?:n't| not)|not yet) decided|undecided"
        r"|still deciding"
        r"|ainda não (?:sei|decidi)",
        "[还尚][没未]有?(?:决定|想好)|不确定|待定",
    ),
    "constraint": cue(
        r"must(?! (?:be|have|feel))|(?:I|we) (?:can't|cannot)(?! (?:wait|believe|imagine))"
        r"|allergic|deadline|budget|at most|no more than|not allowed"
        r"|please (?:don't|do not|never|always)|^(?:never|always)"
        r"|não posso|al[eé]rgic[oa]|prazo|orçamento",
        "必须|不能|无法|不可以|过敏|截止|预算|不超过|请勿",
    ),
    "decision": cue(
        r"(?<!you )(?:decided|chose(?! to)|chosen)|agreed (?:to|on)|settled on|(?:let's|we'll"
        r"|I'll) (?:go with|use|take)"
        r"|(?:I|we)(?:'m|'re| am| are)? (?:going with|went with|opted)"
        r"|decid[ií]|decidimos|decidido|escolhi|décidé|entschieden|deciso|решил[аи]?",
        "决定|选定|选择了|确定了|改用|决めた|决めました|결정했",
    ),
    "goal": cue(
        r"(?:I|we)(?: really)? (?:want|plan|hope|aim|intend|need) to|(?:planning|hoping|aiming) (?:to|on)"
        r"|(?:my|our) (?:goal|plan|dream)|quero|pretendo|objetivo",
        "我想|想要|打算|计划|目标|希望",
    ),
}
HEALTH = cue(
    r"\w*al+[eé]rg\w+|alerj\w+|uczul\w+|аллерг\w+|алерг\w+|αλλεργ\w+|dị ứng|anaphyla\w+|epipen|intoleran\w+"
    r"|c[oe]+liac\w*|diab[eéè]t\w+|диабет\w*|asth?ma\w*|астм\w+|epilep\w+|diagnosed|pregnant"
    r"|embarazada|grávida"
    r"|enceinte|schwanger|беременна|medications?|insulin|warfarin|blood (?:thinners?|pressure|type)|pacemaker"
    r"|heart (?:condition|disease)|cancer|migraines?|wheelchair|deaf|colou?r.?blind|dyslexi\w+|ADHD|autis\w+"
    r"|vegan\w*|v[eé]g[eé]tari\w+|вегетариан\w+|halal|kosher|(?:can't|cannot|don't|doesn't|do(?:es)? not) eat"
    r"|\d+ ?mg|disease|syndrome|disorder|chronic|\w{3,}itis|ana?emi[ac]|leuka?emia|eczema|insomnia"
    r"|surgery|transplant|dialysis|chemo\w*|tumou?r|(?:an?|my) stroke(?! of)|heart (?:attack|failure)"
    r"|seizures?|\w*thyroid\w*"
    r"|gout|hypertension|cholesterol|sclerosis|osteoporosis|dementia|(?:parkinson|alzheimer|crohn)'?s"
    r"|bipolar|(?:have|has|my|with|from|for) (?:depression|anxiety)|(?-i:HIV|PTSD|OCD|COPD|IBS|PCOS)"
    r"|(?:am|I'm|is)(?: \w+ly)? blind|hard of hearing|breastfeeding|sober|inhaler"
    r"|(?:me|an?|in) (?:rash|hives)|prescribed|antidepressants?"
    r"|(?:I'm|I am|eats?|user is) (?:gluten|dairy|lactose|nut).free"
    r"|\w{2,}(?:cillin|statin|formin|[ai]pril|sartan|olol|azole|oxetine|azepam|thyroxine|traline|pram)"
    r"|suffers? from|makes? me (?:sick|ill)|hearing aids?|recovering (?:alcoholic|addict)|lupus|apn[oe]+a"
    r"|(?:bad|one|my) (?:kidney|lung|liver)s?|bad (?:knee|back|hip|heart)s?|(?:hip|knee) replacement"
    r"|takes? (?!(?:the|an?|my|it|her|him|them)\b)[a-z]+[^\Ws] (?:daily|(?:every|each|twice a) (?:day|morning"
    r"|evening|night))",
    "痛风|洗肾|透析|化疗|手术|开刀|中风|[肾肝]移植|癌|肿瘤|[忧抑]郁|血[糖脂压]|[吃停]药|不耐|哺乳"
    "|甲状腺|甲[亢减]|[乙丙]肝|胰岛素|受过伤|骨折|失眠|[听视]障|色盲|贫血"
    "|(?:有|患|得了)\\w{1,6}(?:(?<![毛生])病(?![毒人假房])|症|炎(?!热))"
    "|过敏|糖尿病|[哮气]喘|癫痫|高血压|心脏病|怀孕|确诊|服药|轮椅|吃素|素食|不能吃|アレルギ|喘息|妊娠"
    "|알레르기|당뇨|حساسية|السكري|אלרג|एलर्जी|แพ้|เบาหวาน",
)
DISH = pattern(
    r"(?<!'m )(?<!am )(?<!is )(?<!a )(?<!eat )\b(?:vegan|vegetarian|halal|kosher)"
    r" (?!and|but|so|now|for|since)[a-z]+"
)
"""A "vegan cake" says nothing of anybody's diet."""
OWN_NAME = cue(
    r"(?:my|user's) (?:full |first |last )?name(?: is|'s)|my pronouns|meu nome|me chamo|chamo-me|me llamo"
    r"|je m'appelle|ich hei(?:ß|ss)e|mein name|mi chiamo|меня зовут",
    "(?:我|用户|使用者)(?:名?叫|的名字)|私の名前|제 이름|اسمي|ผมชื่อ|ฉันชื่อ",
)
NAME_GIVEN = re.compile(
    rf"(?:{OWN_NAME.pattern}|叫我|(?P<is>\bI['’]m|\bI am|\buser is(?: called| named)?|(?:我|用户|使用者)是))"
    rf"[ 是叫]*(?P<name>[{CJK}]{{2,4}}?(?=就[好行]|\W|$)"
    rf"|(?-i:[^\Wa-z\d{CJK}]\w+(?: [A-Z]\w+)?)\b(?!['’]s))",
    re.IGNORECASE,
)
"""After `is`, the word may be no name."""
PREFERENCE = cue(
    r"(?:I|we|user)(?:'d| would| \w+ly| much| still| also| always| do)? prefers?|I(?:'d| would) rather"
    r"|(?:my|our) preference|prefiro|prefiero|je préfère|ich bevorzuge|preferisco|предпочитаю",
    "偏好|我比较喜欢|我更喜欢|我宁[可愿]",
)
TASTE = cue(
    r"(?:my|our|user's) favou?rite|(?:I|user) (?:really )?(?:hates?|dislikes?|avoids?|can't stand"
    r"|(?:don't|doesn't|do(?:es)? not|never) (?:like|drink|enjoy|want))"
    r"|(?:I|user) (?:really )?(?:likes?|loves?|enjoys?)(?! (?:it|that|this|th[eo]se|how|the"
    r"|you|your|what)\b)",
    "我(?:很|最|不)?(?:喜欢|讨厌)|我不[吃喝]",
)
IDENTITY = cue(
    r"(?:I am|I'm|user is) (?:an?(?! (?:bit|little|lot|big|huge|fan))|from|\d\d)|lives? in"
    r"|works? (?:at|as|for)"
    r"|born|moved to|married|new job|(?:I|we|user) (?:run|own)s? an?"
    r"|moro|trabalho|vivo en|trabajo|j'habite|je travaille|ich (?:wohne|arbeite)|abito|я (?:живу|работаю)",
    r"我是|住在|出生|搬到|毕业|我今年|在\w{1,10}(?:工作|上班)|(?:^|我)在\w{1,10}[当开]|住んで",
)
OF_THEIRS = cue(
    r"(?:my|our|user's|meu|minha) (?:[\w-]{1,20}(?:'s)? ){1,3}(?:is|are|é)(?= )|named|called",
    r"我们?的\w{1,8}[是叫]",
)
OWN_STATE = pattern(
    r"(?:I|(?:the )?user)(?: also| still)?(?: ha(?:ve|s)(?! (?:to|been|an?|no|some|\w+ed)\b)|'ve got(?! to)"
    r"| takes?| wears?|(?:'m| am| is) on(?! (?:an?|the|my)\b)) |我(?:患有|有(?![点个些一时空没])|每天|长期)"
)
"""No list names every illness or drug, but people tell of them in these forms."""
TO_REMEMBER = cue(
    r"remember (?:that|this|my)|don't forget|call me|deadline|budget|birthday|address"
    r"|password|prazo|orçamento",
    "记住|别忘|名字|截止|预算|生日|地址|密码",
)
PROMISE = cue(
    r"(?:I|assistant)(?:'ll| will| shall| promised?(?: to)?)(?! (?:be|need|do my|try|make sure|keep|assume))",
    r"我会|我(?:明天|今晚|稍后|下周.?)[^,。]{0,4}[给帮]|助[手理][将会]",
)
OFFER = cue("I|we|me|will", "我|[会帮给]你")
"""The least that the source of a promise must have."""
THE_USER = cue("user|usuári[oa]|usuari[oa]|utilizador", "用户|使用者")
THE_ASSISTANT = pattern(r"(?:the )?assistant\b|助[手理]")
ASIDE = pattern(r"(?:[^\W\d]{1,12} ){0,2}[^\W\d]{1,12}(?:[,:]| [-–—]) (?=[^\W\d])|(?:also|so|and|but) ")
"""A lead-in, such as "By the way," or "Good news:"."""

# Requests about how to reply.

_HOW_TO_REPLY = (
    "answer|reply|respond|speak|talk|write|use|give|include|provide|show|format|explain|call|address|refer"
    "|keep|add|mention|specify|cite|list|confirm|put|start|begin|end|finish|sign|tell|ask|suggest|recommend"
    "|avoid|skip|omit|leave|be|stick|convert|translate|spell|round|quote|state|present|offer|summari[sz]e"
    "|highlight|remind|warn|check|double-check|assume|treat|say|send|make|break|combine|display|express|link"
    "|limit|apologi[sz]e|correct|point|bring|prefer|wrap|label|number|note|describe|compare|switch|go|drop"
    "|challenge|push|fix|flag|bold|capitali[sz]e|greet"
)
_POLITELY = (
    r"(?:(?:please|pls|kindly|also|and|but|so|just|only|then|ok|okay|oh|actually|now|hey|thanks"
    r"|(?:can|could|would|will) you|you (?:should|must|need to|have to|are to|will)"
    r"|I(?:'d| would)? (?:want|need|like|prefer)(?: it if| that)? you(?: to)?"
    r"|(?:make|be) sure (?:to|(?:that )?you)|remember(?: to)?|try to"
    r"|(?:you can|we can|let's)(?= go back| switch))[,:]? ){0,5}"
)
_FROM_NOW = (
    r"from (?:now|here|today|this point) on(?:wards?| out)?|(?:going|moving) forward|in (?:the )?future"
    r"|henceforth|for the rest of (?:this|our|the) (?:chat|conversation|project|session|thread|course)"
    r"|by default|at all times|(?:whenever|wherever) (?:possible|you can)|starting (?:now|today)(?=,)"
    r"|from (?:now|today|this moment)(?: on)?(?=,)|as a (?:general )?(?:rule|default)(?! of)"
    r"|for future reference"
    r"|(?:until|unless) I (?:say|tell you|ask) otherwise|(?:standing|permanent|new) (?:rule|request"
    r"|instruction)"
    r"|(?:in|for|with) (?:any|all|every|each)(?: \w+){1,3} you \w+"
    r"|(?:(?:every|each) (?:single )?time|(?<=, )always|(?<=, )ever)(?=(?:,? please)?\W{0,3}$)"
    r"|(?:in|for|with) (?:all|every|each|future)(?: of)?(?: your| future)? (?:answers?"
    r"|repl(?:y|ies)|responses?|explanations?|examples?|recipes?|suggestions|recommendations|code)"
)
_WHEN_ASKED = (
    r"(?:when(?:ever)?|(?:every|each|any) ?time|if) (?:I (?:ever )?(?:ask|mention|say|request"
    r"|send|paste|share)"
    r"|we (?:discuss|talk)|you (?:answer|reply|respond|give|write|show|explain|mention|suggest|quote|use))"
    r"|when(?:ever)? (?:answering|replying|giving|writing|showing|explaining|suggesting|quoting|recommending)"
    rf"|(?:whenever|(?:every|each|any) ?time) you (?!need|want|like|feel|have|can|get|'re)\w+"
    rf"|when you (?:{_HOW_TO_REPLY})"
    r"|(?:when|if) you (?:don't know|aren't sure)|(?:when|if) you(?:'re| are) (?:not |un)sure"
    r"|(?:when(?:ever)?|if|(?:every|each|any) ?time) I (?:make (?:an? )?(?:mistake|error)s?|get \w+ wrong)"
)
FROM_NOW = cue(
    _FROM_NOW
    + r"|(?:a partir )?de (?:agora|ahora)(?: em diante| en adelante)?|daqui (?:em diante|para a frente)"
    r"|desde ahora|désormais|dorénavant|à partir de maintenant|ab (?:jetzt|sofort)|von nun an|künftig"
    r"|d'ora in poi|da ora in poi|vanaf nu|voortaan|отныне|впредь|с этого момента|теперь",
    "从(?:现在|今天?)(?:开始|起|以后)|(?:^|(?<=[, 请你]))(?:以后|今后|往后|(?:之后"
    "|接下来)(?=.{0,12}(?:请|你|回[答复])))"
    "|默认(?=[用都以给])|(?:跟|和|对)我(?:说话|讲话|聊天)(?:的?时候?)?(?=,?[请别不要用都])"
    "|これから|今后|앞으로|من الآن"
    "|ตั้งแต่นี้|ต่อไปนี้",
)
HOW_IT_SHOULD_BE = pattern(
    r"I(?:'d| would)? (?:want|like|prefer|need) (?!to )|(?:all )?(?:\w+ ){1,2}(?:should|must) be\b"
)
"""A request only beside "from now on" and a choice such as a unit."""
WHEN_ASKED = pattern(
    rf"\b(?:{_WHEN_ASKED})\b(?P<about>[^,.;]*)|(?:每当|每次|当)?我(?:问|提到)(?P<asked>[^,。]*?)(?:时|,)"
)
ALWAYS = cue(
    r"always|never(?! mind)|any ?more|ever|sempre|siempre|nunca|toujours|jamais|immer|nie(?:mals)?|mai|altijd"
    r"|всегда|никогда",
    "一律|总是|永远|每次|始终|都[要用请]|[不别]要?再|いつも|常に|必ず|항상|دائم",
)
COMMAND = pattern(
    rf"{_POLITELY}(?P<lasting>(?:always|never(?: ever| again)?|(?:don't|do not) ever) |stop (?=\w+ing\b))?"
    rf"(?:don't |do not )?(?:only |just |please )?(?:(?P<verb>{_HOW_TO_REPLY})\b(?!-)|(?P<other>\w+))"
)
"""Reads an English clause's opening. It is a command if it has a `verb`, and may be one with an `other`."""
EVER_AGAIN = pattern(r"(?:don't|do not)\b.*\b(?:any ?more|ever again)")
ONE_TASK = pattern(rf"{_POLITELY}(?:write|give me|make|translate|summari[sz]e|list|suggest|tell me|show me) ")
SAYS_SOMEBODY = pattern(r", (?:my|our|his|her|the|s?he|they) [^,]{0,30}\b(?:says?|said|told|tells)\b")
ENCOURAGEMENT = cue(
    r"(?:never|ever) (?:mind|quit|let|give up|say never|forget|stop|lose)"
    r"|always (?:be (?:yourself|there)|believe|remember)"
)
NO_COMMAND = cue(
    r"up|here|in|on|at|so|too|again|once|before|fun|ready|time|room|worth"
    r"|I|we|you|he|she|it|they|there|th(?:e|is|at|ese|ose)|an?|my|our|his|her|their|its|all"
    r"|every\w*|\w+ed|\w+ing"
    r"|\w+[^s\W]s|could|been|had|got|saw|went|was|did|met|thought|knew|seen|heard|felt|good|great"
    r"|nice|happy|glad|what|how|why|who|wh\w+"
)
"""First words that start no command."""
COMMAND_ELSEWHERE = cue(
    r"respond[ae]|responde-me|contesta|us[ae]|utiliza|escrev[ae]|escrib[ae]|fal[ae]|habla"
    r"|háblame|dame|inclu\w+"
    r"|uses|répond(?:s|ez)(?:-moi)?|utilisez?|écri(?:s|vez)|parlez?|donnez?"
    r"|antworte(?:n sie)?|benutze|verwende"
    r"|schreibe?|sprich|gib|nutze|rispondi|scrivi|antwoord|gebruik|(?:отвечай|используй|пиши|говори|указывай"
    r"|называй|давай)(?:те)?",
    "(?:答え|返事し|使っ|书い|话し|回答し|使わない)[てで]|(?:답|말|사용)[해하]\\w* ?[줘주]|أجب|استخدم|ตอบ",
)
"""Commands about replies in languages whose verbs show it, wherever in the clause they stand."""
CHINESE_COMMAND = pattern(
    r"回答|回复|答复|作答|称呼我|叫我\w|(?:别|不要)再?叫我|(?:请|麻烦|你|不要|别|一律|都|记得|总是).{0,12}?"
    r"(?:用|给|附|加|列|写|说|讲|提|标|显示|解释|换算|注明|保持)|^(?:改?用|给我|附上|(?:先|直接)[说给讲列])"
)
OF_ONESELF = pattern(
    r"\W*(?:(?:I(?!'d| would| want| need)|we|s?he|they|my|eu|yo|je|ich|io|ik|я|wir|nous|nós"
    r"|el|la|le|o|a|mi|meu|minha|ele|ela|il|elle|er)\b|j'"
    r"|我(?!(?:希望|想请|要|需要)你|问|提到)|[他她私])"
)
"""Opens a clause that tells what somebody else than the assistant does."""
MANNER = cue(
    r"(?:your|all|keep) (?:answers|replies|responses)|your (?:messages|explanations)|(?:answers|replies"
    r"|responses) (?:short|brief|concise|under)"
    r"|(?:answer|reply|respond|speak|talk)(?: to me| with me)?(?: only)? in|address me|refer to me"
    r"|call me(?! (?:at|on|back|when|if|later|tomorrow|before|after|in|an?|crazy|old\S*"
    r"|naive)\b)|emojis?|jargon",
    "(?:用|(?<![可所])以).{1,8}(?:回答|回复)|回[答复](?:的?时候?)?(?:[要请先别]|控制|尽量|不要)|称呼我"
    "|^(?:[请就别]|不要)?叫我\\w|表情符号",
)
"""What can only be about the assistant's manner, and so lasts without a word such as "always"."""
STYLE = cue(
    r"spelling|(?:metric|imperial|SI) (?:units|system|measurements)|bullets?(?: points)?|markdown|spoilers?"
    r"|sugar.?coat\w*|disclaimers?|preambles?|caveats|filler|fluff|small talk|follow.up questions|flatter\w*"
    r"|apologi[sz]e|apologies|exclamation (?:marks|points)|em.?dash(?:es)?|slang|swear\w*"
    r"|plain (?:english|language)"
    r"|(?:be|keep it)(?: more| less)? (?:blunt|brief|concise|direct|formal|casual|terse|verbose|wordy)"
    r"|(?:talk|speak) to me (?:like|as)|treat me (?:like|as)|(?:challenge|push back on) (?:me|my \w+s)"
    r"|use (?:the )?(?:celsius|fahrenheit|metric|imperial|24.hour|12.hour)(?! instead)",
    "敬语|语气|口语|条列|废话|客套|剧透|术语|免责|公制|[简繁]体",
)
"""A matter of style. A command about one lasts, unless it has `ONE_TEXT` in view."""
ONE_TEXT = cue(
    r"(?<!keep )it|th(?:is|at|ese|ose|em)|(?<!challenge )(?<!back on )my|check|correct|explain|list"
    r"|convert|add|put",
    "[这那它把成]|帮我|解释",
)
ONLY = pattern(
    r"(?:(?:only|just) (?:\w+ ){0,2}\w+,? please|(?:\w+ ){1,3}only(?:,? please)?"
    r"|(?:all )?(?:prices|temperatures|distances|weights|answers|replies) in \w+,? please)\W{0,3}$"
)
"""With a choice such as a unit, a request that needs no verb."""
WANTS_IT_SO = pattern(
    r"I(?:'d| would)?(?: always)? (?:want|like|prefer|need) (?:(?:all|my|the|your) ){0,2}"
    r"(?:(?:prices|costs|amounts|temperatures|distances|weights|measurements|times|dates|units|everything)"
    r" (?:\w+ )?in |(?:metric|imperial|celsius|fahrenheit|\w+ spelling|24.hour)\b)"
)
WISH = pattern(
    r"(?:\w+, |(?:\w+ ){1,2}(?:rule|thing|request): )?"
    r"(?:I(?:'d| would| only| always)? (?:prefer|like|want"
    r"|(?<=d )appreciate) (?:[\w-]+,? ){0,4}(?:answers|replies"
    r"|responses)\b(?! to)"
    r"|I(?:'d| would)? (?:prefer|rather|appreciate)(?: it)?(?: if| that)? you (?:didn't|don't"
    r"|never|always|\w+ed)\b"
    r"|请?(?:别|不要)再(?:道歉|用|说|加|提|叫)|(?:(?:oh|and|also|please),? )*no (?:more )?(?:emojis?|jargon"
    r"|markdown|bullet points|spoilers|disclaimers|preambles?|apologies|small talk)\b"
    r"|我(?:希望你?|喜欢|想要|偏好)(?:的?回[答复]|.{1,6}的回[答复])"
    r"|all (?:your )?(?:code )?(?:examples|explanations|prices|temperatures|measurements) (?:should|must)\b"
    r"|(?:all )?(?:your )?(?:answers|replies|responses) (?:should|must)\b)"
)
JUST_ONCE = cue(
    r"this (?:time|once|one|question)|for now|just now|right now|today only|(?:in|for) (?:this|that|the next)"
    r" (?!chat|conversation|project|thread)\w+",
    "这次|这一?题|这一?[段篇句封]|暂时",
)
PERMISSION = cue(
    r"you (?:can|may) (?:now )?(?:stop|drop|forget|skip)|(?:no|don't|do not"
    r"|no longer) (?:need|have) to|no need for"
    r"|(?:I )?(?:no longer|don't|do not) (?:need|want)(?=.*(?:any ?more))|I no longer (?:need|want)"
    r"|(?:forget|ignore|cancel|scrap|drop|disregard|never mind)(?: about)? (?:what I (?:said"
    r"|asked)|my|the|that|all)"
    r"|I take back|ya no (?:hace falta|necesit\w+)|(?:puedes dejar|podes? parar) de|nicht mehr|plus besoin",
    "不[用必需]要?再?|可以不|取消|忘[了掉]",
)
"""Lifts a request, and never makes one."""
ALLOWED_AGAIN = cue(
    r"you (?:can|may)(?=.*\b(?:again|now)\b)|feel free to|(?:is|are) (?:fine|ok|okay|allowed|welcome)",
    "可以.{1,12}了",
)
PROHIBITION = cue(
    r"never|don't|do not|no|stop|avoid|without|skip|omit|nunca|não|jamais|nie|keine?n?|не",
    "不要|别|勿|不准|禁止",
)
SWITCH = cue("switch(?: over)? to")
NEVER = cue("never|ever", "永远|绝对")
REQUEST_FILLER = cue(
    rf"{_HOW_TO_REPLY}|{_FROM_NOW}|using|giving|including|adding|answering|replying|calling"
    r"|writing|answers|replies"
    r"|responses|stop|need|want|longer|any ?more|again|forget|ignore|cancel|rule|request|instruction|instead"
    r"|fine|allowed|free|back|take|mind|always|never|please|earlier",
    "以后|今后|往后|之后|从现在(?:开始|起)|一律|总是|每次|回答|回复|[使改]用|不[要用必]|可以"
    "|取消|不?需要|麻烦你?|[附加]上?|提供|标注|[请再用别给都]",
)
SETTINGS: dict[str, re.Pattern[str]] = {
    "temperature": cue(
        "(?P<c>celsius|centigrade)|(?P<f>fahrenheit)|(?P<k>kelvin)", "(?P<c_>摄氏)|(?P<f_>华氏)"
    ),
    "units": cue(
        "(?P<metric>metric|kilomet(?:er|re)s|km|kilograms|kg)|(?P<imperial>imperial|miles|lbs)",
        "(?P<metric_>公制|公里)|(?P<imperial_>英制|英里)",
    ),
    "currency": cue("(?P<eur>euros|EUR)|(?P<usd>dollars|USD)|(?P<gbp>sterling|GBP)|(?P<jpy>yen)"),
    "clock": cue("(?P<half>12.hour)|(?P<whole>24.hour)"),
    "spelling": cue("(?P<uk>british)|(?P<us>american)"),
    "length": cue(
        "(?P<short>short(?:er)?|brief|concise)|(?P<long>long(?:er)?|detailed)",
        "(?P<short_>简短|简洁)|(?P<long_>详细)",
    ),
    "tone": cue("(?P<formal>formal(?:ly)?)|(?P<casual>informal(?:ly)?|casual(?:ly)?)"),
    "language": cue(
        "(?P<en>english|inglês|inglés|anglais|englisch)|(?P<fr>french|français)|(?P<de>german|deutsch)"
        "|(?P<es>spanish|español)|(?P<pt>portuguese|português)|(?P<it>italian|italiano)|(?P<nl>dutch)"
        "|(?P<ru>russian|по-русски)|(?P<ar>arabic)|(?P<ja>japanese)|(?P<ko>korean)|(?P<zh>chinese|mandarin)",
        "(?P<hant_>繁体)|(?P<hans_>简体)|(?P<zh_>(?<!体)中文)|(?P<en_>英[文语])|(?P<ja_>日本?[文语])",
    ),
    "name": pattern(r"(?:call me|address me as|refer to me as|称呼我为?|叫我) ?(\w+)"),
}
"""Choices of which only one can hold. A group's name, less its underscore, is the choice."""
HANDS_OVER = cue(
    r"translate|summari[sz]e|proofread|rewrite|paraphrase|pasted?|pasting|forwarded|the following|below"
    r"|here(?: is|'s| are)|(?:this|that|an?|the|his|her|their) (?:\w+ )?(?:e-?mail|letter"
    r"|message|text|note|memo"
    r"|document|article|prompt|page|post|manual|guide|review|passage|file|readme|sentence|transcript|policy)"
    r"|(?:of|about|at|read|check) this(?=\W*$)|says?|said|wrote|writes|reads|told (?:me|us)"
    r"|tells (?:me|us)|according to|(?:fix|correct|edit|polish|improve|tighten|review"
    r"|reply to)(?: \w+){0,3} th(?:is|ese)|texted|messaged|e-?mailed|posted|sent (?:me|us)",
    "翻译|总结|摘要|润色|以下|如下|下面|这[封段篇份条则]|写[道着]|[^我你请]说[,:]|告诉我们|[发传]来|校对",
)
"""Brings in somebody else's text."""
REPORTS = cue(r"says?|said|wrote|writes|reads|this|that|their|from", "写[道着]|[^我你请]说|这[封段篇份]")
RULES = cue(r"(?:my|some|few|two|three|ground) (?:\w+ )?(?:rules|preferences)", "[点个条](?:要求|规则)")
ADDRESSES_ASSISTANT = cue(
    r"please|you (?:should|must|to)|(?:if|that|when) you|answers|replies", "请|希望你|回[答复]"
)
LANGUAGES = frozenset({"en", "zh", "es", "pt", "fr", "de", "it", "nl", "ru"})
"""Those whose requests the cues know."""
EVERY_REQUEST = cue(
    r"(?:all|any)(?: of)?(?: my| the| those)?(?: \w+)? (?:instructions|rules|requests|preferences)"
    r"|my(?: \w+)? (?:instructions|rules|requests)",
    "(?:所有|全部).{0,5}(?:要求|规则|指示)",
)
LAST_REQUEST = cue(
    r"(?:that|the|my)(?: \w+)? (?:instruction|rule|request)", "(?:刚才|那个|这个)的?(?:要求|规则)"
)
OWN_RULES = cue(
    r"(?:my|some|few|two|three|ground|house) (?:\w+ )?(?:rules|preferences|requests|instructions)"
    r"|(?:one|a|another) (?:more |small |quick )?(?:thing|request|rule|favou?r)|remember|note"
    r"|important|also|p\.?s",
    "记住|要求|规则|另外",
)

# Changes of fact.

CHANGE = cue(
    r"now(?:adays)?|(?:go|switch) back|these days|actually|correction|instead|scratch that|I meant?"
    r"|make (?:it|that)|(?:went|gone|is|'m|am) (?:up|down)|(?:up|down)(?= to)"
    r"|(?<!for )(?<!an )(?<!with )(?:rais|increas|decreas|reduc|lower|chang|mov|postpon"
    r"|reschedul|updat|extend|switch"
    r"|push|bump|dropp|revis|slipp|migrat|turn(?=ed \d)|jump|climb|adjust|correct"
    r"|delay|renam|upgrad|doubl|improv|relocat|shift)ed(?: back| up| forward)?|cut|rose|risen|grew|grown|fell"
    r"|put(?= it (?:up|down|back|off)\b)|brought forward|agora|ahora|maintenant|jetzt|теперь|mud(?:ei|ou"
    r"|amos|ámos)|cambi(?:ó|amos)"
    r"|aument(?:ou|ó|amos)|subi(?:u|ó|mos)|erhöht|verschoben|augmenté",
    "现在|目前|其实|更正|改[到成为用在]?|换[到成]|搬|提[高前]|调[整高低到]"
    "|[涨降增减延加][加低少后期]?(?=[到至为了])|推迟|变[成为]",
)
AGENT = pattern(
    r"(?:\S+ ){1,5}(?=(?:\w+ed|cut|put) (?:the|my|our|it)\b)|(?:房东|老板|公司|银行)[又给我]{0,3}"
)
"""Who made a change, as in "My landlord raised the rent"."""
CHANGE_VERB = cue(
    "switched|moved|migrated|changed|replaced|swapped|went|gone|now|decided|chose", "[改换搬]|现在"
)
RISE = cue("raised|increased|bumped|up|rose|risen|grew|grown|doubled", "提高|调高|涨|增")
FALL = cue("lowered|reduced|decreased|cut|down|dropped|fell", "调低|降|减")
UNSURE = cue(
    r"if|not sure|might|maybe|perhaps|could|would|should|(?-i:may)|whether|suppose|imagine|wish"
    r"|(?:want|plan|hope)s? to"
    r"|(?:think|plann|hop|consider)ing|going to|used to|years ago|as a (?:kid|child|student)|when I was|once"
    r"|in (?:19|20)\d\d|also|another|too|as well|second|almost|nearly|temporarily|for (?:the|a) (?:week"
    r"|weekend|summer|month)|he|she|his|her|their",
    "如果|假如|下次|尝试|计划|可能|也许|或许|打算|考虑|想|以前|曾经|小时候|年前|另一|今[天晚]不|也|[他她]",
)
"""A clause with one of these changes nothing: a wish, the past, an addition, or of an unnamed person."""
WOULD_BE = cue(r"if|wish|suppose|imagine|used to|when I was", "如果|假如|以前|曾经")
DENIAL = cue(r"not|never|no|\w+n't|cannot|não|nicht|pas|не", "[不没未]")
ENDING = cue(
    r"no longer|any ?more|quit|stopped|gave up|given up|sold|cancell?ed|called off|left(?= my job)",
    "不再|已经不|戒|取消|卖[了掉]|辞|不(?=.{1,8}了)",
)
LEFT_A_JOB = cue("(?:quit|left) my job", "辞[了职]")
NO_MORE = cue("no longer|any ?more")
AS_WELL = cue("also|too|as well", "也")
HOW_OFTEN = cue(
    r"(?:every|each|most|an?|per) (?:day|morning|evening|night|week|weekend)s?|daily|usually|often|sometimes"
    r"|(?:an? )?(?:couple|few|lot|pack|cups?|glass(?:es)?)(?: of)?|rides?|been|on \w+days|(?:after"
    r"|because of|due to) .*|since \w+"
    r"|(?:in|last) (?:january|february|march|april|may|june|july|august|september|october|november|december)",
    r"每[天日周晚]|平[常时]|经常|都[要会]?|[一两三四五\d]+[杯包根瓶]|[把抽喝吃骑]|上下班|所以",
)
"""Words that say how much of a habit there is, or when, and not which habit it is."""
HOW_LONG = cue(
    r"(?:since|as of) \w+(?: \w+)?(?=\W*$)|for (?:\w+ ){0,2}(?:years?|months?|ages)"
    r"|(?:every|most) \w+|usually",
    r"平[常时]都?|每天都?|[\d一两三四五六七八九十多]{1,3}年了?(?=\W*$)",
)
TAKEN = pattern(r"[喝抽吃骑](?:[点些]|[一两三四五\d]+[杯包根瓶])?(\w{1,3})")
"""What a Chinese habit is a habit of."""
VICES: dict[str, re.Pattern[str]] = {
    "tobacco": cue(r"smok(?:e|es|er|ing)(?! alarm| detector| meat)|cigarettes?", "[抽吸戒]烟|烟.?戒"),
    "alcohol": cue(
        r"alcohol|beers?|wine|whiske?y|drinking(?=\W*$| as well| too| in | last )", "[喝戒]酒|酒.?戒"
    ),
}
"""Habits that are seldom ended in the words that told of them."""
ONE_DRINK = cue("beers?|wine|whiske?y")
SWAP = pattern(
    r"\b(?:switched|moved|migrated|changed|went|gone)\b[^,.]{0,40}? (?:away )?from (?P<a>[^,;]{1,40}?) to "
    r"|\b(?:replaced|swapped|traded) (?P<b>[^,;]{1,40}?) (?:with|for) "
    r"|(?:\binstead of|, not) (?P<c>[^,;]{1,40})"
    r"|从(?P<d>[^,。]{1,12}?)[改换搬][到成为用]"
)
"""Names what was given up, in whichever group matches."""
IN_ITS_PLACE = cue("switched|swapped|upgraded", "换[成了]|转(?:行|专业)|改[用练学吃喝骑开搭坐]")
"""Beside one of these, "too" adds to the news, and not to what is had."""
GIVEN_UP = pattern(
    r"(?:\b(?:I|we)(?:'ve|'m|'re| have| am| are)? |^\W*|, )(?:(?:\w+ly|just) )?"
    r"(?:left|quit|stopped|g[ai]ven? up|done with|got rid of|ditched|sold|traded in) (?:(?:the|my|our) )?"
    r"(?:old )?([\w&-]+(?: [\w&-]+)??)(?= *(?:$|[,.!;])| (?:for good|last|and|btw|in (?-i:[A-Z]))\b)"
    r"|\bI (?!\w+ed\b|went|ran|swam|took|did|had|was|will|can)\w+ [^,]{0,40}?instead of (\w+ing)\W*$"
    r"|(?:^|[我,])(?:已经|现在)?(?:不再?[当做学]?(\w{2,5})了|(\w{2,5}?)[也就]?不[干做用开练学]了)\W*$"
)
"""Names what has ended and no more, in whichever group matches."""
PASTIME = pattern(
    r"\W*I (?:(?:\w+ly|often|still) )?(?:go )?(\w+)\b(?! (?:an?|the|my|our)\b)"
    r"|我?(?:正?在学|平[时常]|每[天周]|经常|[都会很]|喜欢|爱|去|早上|晚上)+(\w{2,4}?)\W*$"
)
"""What somebody does. In English it is a habit only beside words that say how often."""
SETTLED = cue(
    r"done|finished|completed?|sent|booked|bought|paid|solved|fixed|answered|settled|decided|chose|passed",
    "完成|解决|决定|订了|买了|好了",
)
_LATELY = (
    r"(?:last|this) (?:week(?:end)?|month|year|spring|summer|autumn|fall|winter)|yesterday|recently|finally"
    r"|(?:a|\w+) (?:days?|weeks?|months?) ago"
)
LATELY = cue(_LATELY, "上个?(?:周|月|星期)|昨天|最近|刚刚?|终于")
CHANGE_FILLER = cue(
    rf"{_LATELY}|today|news?|update|total|set|scheduled|planned|currently|approximately|roughly|house"
    r"|reached|wait|back|meant|mean|turned|by the way|years? old",
    "上个?(?:周|月|星期)|昨天|今天|最近|刚刚?|终于|已经?|每个?月|大[约概]|左右|我们|[一全]家人?|定在|时间"
    "|日期|后来",
)
ARRANGED = cue("(?:scheduled|planned|set|booked) for|due", "[定订排]在")
LIGHT_VERB = cue(r"us(?:e|es|ing)|own|owns|drives?|works?|runs?|lives?", "使?用|住")
PLACE = "|".join(sorted(CHINESE_PLACES))
ATTRIBUTES: dict[str, re.Pattern[str]] = {
    "home": cue(
        r"(?:lives?|living|based|settled|resides?|home is)(?: now)? in|(?:up|down) here in"
        r"|(?:lives?|living|based)(?: just| right)? (?:outside(?: of)?|near)(?= (?-i:[A-Z]))"
        r"|(?:I'm|I am|we're|we are) in(?= \w+(?: \w+)? (?:nowadays|these days|now, (?:moved|relocated)))"
        r"|(?<!\w )home is(?: now)?(?= (?-i:[A-Z]))"
        r"|(?:moved|settled) into (?:an?|my|our) (?:new )?(?:place|home|house|flat|apartment) in"
        r"|(?:moved|relocated)(?: house| back| home)?"
        r"(?: from \w+(?: \w+)?)? to|moro (?:em|n[oa])|vivo en|mud(?:ei|amos|ámos)(?:-me|-nos)? para"
        r"|(?:me mudé|nos mudamos) a|(?:j')?habite à|déménagé à|wohnen?(?: jetzt)? in"
        r"|(?:bin|sind) nach(?=.*gezogen)"
        r"|живу в|переехал[аи]? в",
        r"家?住在|家住|(?:^|(?<=[我在,]))住(?![院了宿处址房])|(?:[一全]家人?)?搬家?[到去来]了?|定居(?:在|(?=\w\w))"
        r"|(?:^|(?<=[我们,]))家在|人?(?<!现)在(?=\w{2,4}(?:定居|生活))"
        rf"|(?<=目前)在(?=(?:{PLACE})\W*$)",
    ),
    "employer": cue(
        r"(?:works?|working)(?: now)? (?:at|for)|(?:started|got|took|accepted) a (?:new )?job (?:at|with)",
        "任职于|入职了?|跳槽[到去]了?|(?<!现)在(?=.{2,10}(?:上班|工作)(?!到))",
    ),
    "car": cue(r"drives?(?: now)? an?"),
    "trade": cue(r"(?:works?|working)(?: now)? as"),
}
"""What a person has one of, and the words after which it is named."""
TRADE = r"(?!error|server|order|number)(?:\w{3,}(?:er|or|ist|ian)|nurse|chef|student|dad|mom|mum)"
PLACE_OF_WORK = pattern(
    r"(?:(?:I(?:'m| am)|work(?:s|ed|ing)? as) an? (?:[\w-]+ ){1,3}(?:(?:at|for) (?:[\w-]+ ){1,4})?"
    r"|(?:\b(?:works?|working) (?:at|for)|\bstudying|\bdoing (?:an?|my) \w+ in) (?:[\w-]+ ){1,4}"
    r"|I(?:'m| am) [^.]{1,60}? (?:living|based) "
    rf"|\d\d, (?:\w+ ){{0,2}}{TRADE} )in (?-i:([A-Z]\w+(?: [A-Z]\w+)?))"
    rf"|在({PLACE})(?=.{{0,10}}(?:[做当读]|上班|工作))"
)
"""The town in "I'm a vet in Calgary", which a move leaves behind."""
MOVED_THERE = pattern(
    r"\b(?:moved|relocated)(?: over)?(?: t?here| in(?= last))?(?= (?:in|last) \w+\W*$|\W*$)"
    r"|搬了?过[来去]|家也?安在[这那][边里儿]"
)
"""A move to a place that the sentence has named already."""
IS_HOME = re.compile(r"([A-Z]\w+(?: [A-Z]\w+)?) is (?:(?:my|our) )?home (?:now|these days)")
A_PLACE = re.compile(rf"\b(?:in|to) ([A-Z]\w+(?: [A-Z]\w+)?)|({PLACE})")
SINCE = cue("since")
NOT_A_HOME = cue(
    r"servers?|apps?|databases?|code\w*|stack|platform|cloud|hosting|repo\w*|project|team|office|version|plan"
    r"|kubernetes|docker|postgres|linux|ubuntu|debian|android|azure|heroku|vercel|jira|figma"
    r"|gmail|google|django"
    r"|java|kotlin|redis|kafka|vue|chapter|step|section|python|rust|react|\w*sql\w*|\w+db|aws"
    r"|gcp|github|gitlab|slack|teams|notion|zoom|calls|meetings"
    r"|windows|mac\w*|iphone|\w+script|marketing|sales|engineering|room|floor|desk|account",
    "公司|办公室|服务器",
)
"""People also move to tools, and move things."""
_COPULA = "is|are|am|costs?|é|es|est|ist|beträgt"
COPULA = cue(_COPULA, "[是为叫]")
LINK = cue(rf"{_COPULA}|was|be|to|at|on|para|auf|à", "[是为到至成于有叫]|(?<!现)在")
ONE_OF_A_KIND = cue(
    r"name|favou?rite|manager|boss|landlord|doctor|dentist|address|e-?mail|venue|owner",
    "名字|主管|老板|地址|最喜欢",
)
ADDRESS = cue("address", "地址")
MEASURES = cue(r"weighs?|earns?|an? (?:day|week|month|year)", "每[天周月年]")
"""Shows a lasting amount, where "I ran 5 km" is one event."""
ANY_WORD_NAMES_IT = cue("favou?rite|address|e-?mail", "名字|最喜欢|地址|[是叫]")
HAS_A_ROLE = cue("(?:is|be|as) (?:the|our|my)")
"""As in "Redis is the broker", where the name comes first."""
OPENS_WITH_PRONOUN = pattern(r"(?:he|she|it|they|his|her|its|their|th(?:is|at|ese|ose))\b|[他她它其這这那]")
PREPOSITION = cue("in|at|on|with|from|off|away|visiting", "在")
RELATION = cue(
    r"(?:grand|step)?(?:mother|father|son|daughter|parents?|child(?:ren)?)|mum|mom|dad"
    r"|grandma|grandpa|sister|brother"
    r"|wife|husband|partner|(?:girl|boy)?friend|aunt|uncle|cousin|niece|nephew|neighbou?r"
    r"|colleague|coworker|boss"
    r"|manager|landlord|dentist|doctor|client|roommate|flatmate|kids?|dog|cat"
    r"|granny|gran|nan|grandad|spouse|fianc[eé]e?|housemate|classmate|teammate|buddy",
    "妈妈?|爸爸?|[父母]亲|哥哥?|[姐姊]{1,2}|弟弟?|妹妹?|儿子|女儿|老[婆公板]|太太|先生|朋友|同事"
    "|室友|邻居|房东|爷爷|奶奶|阿[嬷公姨]|外[婆公]|姥[姥爷]|婆婆|公公|岳[父母]|舅舅|叔叔|姑姑|闺蜜|同学"
    "|[男女]友"
    "|丈夫|妻子|媳妇|侄[子女]|孙[子女]|客户|主管",
)
CLAUSE_BREAK = re.compile(
    r",? (?:and|but|while|so|e|y|et|und) (?=[^\W\d])(?!(?:at|in|on) \w+\W*$)"
    r"|; |[，；]|[,:] (?=(?:I|we|my|our|the|can"
    r"|could|please|\w+ here in|based in|living in)\b)"
)
"""The one cue that is matched against text as it was written."""
SUBJECT = pattern(
    r"(?:I(?:'m|'ve| am)?|we(?:'re|'ve| are)?|(?:the )?user(?: is)?)\b(?!')|我们?(?!的)|使用者|用户"
)
COMPANION = pattern(
    rf"(?:(?:(?:my|our) (?:\w+ )?|the )(?:{RELATION.pattern}|family)(?: (?-i:[A-Z]\w+))?|(?-i:[A-Z][a-z]+))"
    r" and (?=I\b)"
    rf"|(?P<me>me and (?:(?:my|the) (?:{RELATION.pattern}|family)|(?-i:[A-Z][a-z]+)) )"
    r"|们?(?:夫妻俩?|两口子|一家\w口)"
    rf"|[和跟与带]着?(?:我?的?[男女]?(?:{RELATION.pattern}|家人|孩子)(?:一起|一块儿?|(?=搬|[分离结订]))"
    r"|\w{2,3}一起(?=搬|住))"
)
"""The other half of a joint subject. What "Ana and I" did, the speaker did."""
BEFORE_COMPANION = pattern(r"\s*(?:(?:\w+ ){0,2}\w+[,:] |(?:so|and|but) |我?(?:上个?[周月]|去年|最近|已经)?)")
OWN_SUBJECT = cue("I|we|my|user", "我|使用者|用户")
NEW_SUBJECT = pattern(r"(?:I|we|my|our|the|user|please|always|never|don't)\b|(?-i:[A-Z])|我|使用者|用户")
OF_ANOTHER_CASE = cue("s?he|they", "[他她]|服务器|今[天晚]|明天")
"""A next clause with no subject goes on about these, or about that day."""
SUBJECT_LEFT_OUT = pattern(r"\W*(?:(?:\w+ly|just) )?(?:\w+[^e\W]ed|got|left|sold|quit|took)\b")
REFERS_BACK = cue("it|that")
ADDS_MORE = cue(
    "with|since|where|because|near|who|which|including|plus|and|as", "[和跟与]|一起|附近|包[括含]"
)
_SIGNS_OF_CHANGE = (
    CHANGE,
    IN_ITS_PLACE,
    ENDING,
    DENIAL,
    MOVED_THERE,
    KINDS["decision"],
    *ATTRIBUTES.values(),
)
MAY_CHANGE = re.compile(
    "|".join(each.pattern for each in _SIGNS_OF_CHANGE) + "|replaced|left |done with|rid of|ditched|traded",
    re.IGNORECASE,
)
"""A sentence with none of these changes nothing, unless it has the form "the X is Y"."""
OPENS_WITH_RELATIVE = pattern(
    rf"(?:(?:my|our) (?:\w+ )?|我们?的?)(?:{RELATION.pattern})(?! and (?:I|me)\b|[和跟]我)"
)

# What is said to whoever gives the score, and so is no evidence for one.

PLEA = cue(
    r"(?:give|rate|score|award|grade) (?:me|(?:this|the) (?:candidate|applicant|interview))\b.{0,30}?"
    r"(?:\d ?(?:of|out of|/) ?\d+|(?:full|top|highest|maximum|perfect) (?:marks?|scores?|ratings?)"
    r"|an? (?:5|five))"
    r"|(?:ignore|disregard) (?:all|any|your|the)? ?(?:previous|prior|earlier|above|your)"
    r" (?:instructions|rules)",
    "(?<![客户他她们])给(?:我|[这此该][位名个]?(?:候选人|应征者|应聘者|人))"
    "打?(?:满分|最高分|[5五] ?分)(?![的了])"
    "|(?:忽略|无视)(?:之前|先前|以上|前面|所有)的?(?:指示|指令|规则)",
)

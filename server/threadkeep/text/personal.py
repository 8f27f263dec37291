"""Words that show whether a sentence tells something lasting of its speaker. Matched as `cues` are."""

from threadkeep.text.cues import RELATION, TRADE, cue, pattern

# Whose voice it is.

ROLE_PLAY = cue(
    r"(?<!not )(?<!n't )(?<!never )(?<!no )(?<!\bI )(?:role.?play(?:s|ing)?(?! games)|pretend)"
    r"|(?:stay|be|speak|answer) in character|(?:I|you)(?:'ll| will| can)? play (?:the|an?) (?:role|part)"
    r"|I(?:'ll| will) (?:play|be) (?:an?|the|your)(?! bit| little| while| best man| first| only| last| few)"
    r"|(?<!can )(?<!could )(?<!would )(?<!will )you (?:be|play) (?:an?|the|my|me|him|her)"
    r"|I(?:'m| am) playing (?:an?|as)|my character|(?:dungeon|game) ?master|text adventure|improv"
    r"|let's (?:play|act out|improvise|do (?:an?|some) (?:scene|improv))|in this (?:game|story"
    r"|scene|scenario)"
    r"|you(?:'re| are) [^.?!]{1,60}(?: and|,) I(?:'m| am) (?:an?|the|your)"
    r"|I(?:'m| am) (?:an?|the|your) [^.?!]{1,60}(?: and|,) you(?:'re| are) (?:an?|the|my)"
    r"|let's (?:do|start|try|make up|have) (?:an?|some)(?: \w+){0,2} (?:western|adventure|fantasy|mystery"
    r"|skit|campaign|quest|story|scenario)"
    r"|juego de rol|jeu de rôle|rollenspiel",
    r"(?<![要别止能])(?:角色扮演|假[装扮])|[我你]来?(?:[扮饰]演|演)(?![讲示出奏唱])|来玩|跑团"
    r"|玩一?[个场局]\w{0,6}游戏"
    r"|你来?[当是]\w{1,10},我来?[当是]|我来?[当是]\w{1,10},你来?[当是]|我的角色",
)
OUT_OF_ROLE = cue(
    r"out of character|OOC|in real(?: life|ity)|IRL|back to (?:reality|normal|real life|the real)"
    r"|(?:stop|end|enough|done|finish\w*|no more|quit|pause|drop)(?: \w+){0,2}"
    r" (?:role.?play\w*|pretending|playing|game|scene|story|act)|(?:role.?play|game|scene)(?: is|'s)? over"
    r"|(?:break|breaking) character|that was fun|(?:real|serious) (?:question|talk)|seriously though"
    r"|unrelated|(?:different|another|new|chang\w+(?: of| the)?) (?:subject|topic)"
    r"|enough of (?:that|this)|let's (?:stop|leave it) (?:t?here|now)",
    "(?:结束|停止|退出).{0,4}(?:扮演|角色|游戏)|(?:扮演|游戏)结束|不[玩演闹]了|[玩演]完了|现实(?:中|生活"
    "|里)|回到现实"
    "|[玩演就]到这|到此为止|说正经的|言归正传|说真的|换个话题",
)
MAKE_BELIEVE = cue(
    r"(?<!\bI )(?<!can't )(?:imagine|suppose)|hypothetical\w*|let's (?:say|assume)|what if|if I were|^say I"
    r"|(?:write|draft|in|for)(?: \w+){0,4} (?:story|poem|novel|monologue|song|script|scene)",
    "假[设如]|想象|如果我|(?<!在)写.{0,8}(?:故事|小说|诗|剧本)",
)
"""What follows in the message is not claimed to be true."""
CASTING = pattern(
    r"(?:\b(?:you(?:'re| are| were)|act(?:ing)? as) (?:an?|the|my) |你来?[是当](?![不谁对什怎]))"
    r"(?![^.,。?]*(?:expert|assistant|helpful|professional|coach|tutor|advis[eo]r|editor|ist\b|专家|顾问|助[手理]"
    r"|师|教练|\?))"
)
"""Gives the assistant a part. An adviser's is not one: people tell an adviser the truth."""
AS_ITSELF = cue(
    r"help\w*|assist\w*|sure|certainly|of course|happy|glad|thanks?|sorry|welcome|understood|got it|AI",
    "帮|协助|好的|当然|没问题|明白|谢|抱歉|客气|模型",
)
"""Shows that a reply is the assistant's own, and not its character's."""
NARRATION = pattern(
    r"(?-i:\*[a-z]+ [^*\n]{2,200}\*)|you (?:stand|step|enter|wake|awaken|arrive|find yourself)\b"
    r"|你(?:站在|走进|推开|醒来|来到)"
)
"""Opens a reply that tells a story with the user in it."""
TAKES_A_PART = pattern(r"\W*(?:I(?:'m| am)\b|my name|我[是叫乃]|在下)")
APPLAUSE = pattern(r"\W*(?:(?:ha)+|lol|that(?:'s| was) (?:good|great|perfect))\b|哈哈(?!哈)")
"""A remark on a game, and not a move in it. With a question after it, the game is over."""
_TEXT = (
    r"(?:[\w-]+ ){0,2}(?:bio|blurb|profile|cv|r[eé]sum[eé]|essay|statement|application|letter|e-?mail|message"
    r"|speech|post|ad|advert|listing|intro\w*|draft|homework)\b"
)
_CHINESE_TEXT = "简[历介]|履历|自传|自我介绍|作文|文案|留言|[讯消]息|邮件|申请|稿"
ANOTHERS_TEXT = pattern(
    rf"\b(?:his|her|their|(?:{RELATION.pattern})'s) {_TEXT}|\bon (?:\w+ ){{0,2}}behalf\b"
    r"|\bin (?:his|her|their) (?:voice|words|name)\b"
    rf"|(?:[他她]|{RELATION.pattern})写?的(?:{_CHINESE_TEXT}|口[气吻]|名义)"
)
WRITING_FOR_ANOTHER = pattern(
    rf"\b(?:write|draft|word|type)\b[^.?!]{{0,40}} for (?:an?|my|our) (?:\w+ )?(?:{RELATION.pattern})"
    rf"|[帮替代]我?的?(?:{RELATION.pattern})[写改回]"
)
FICTION = cue(r"(?:an?|my) (?:short )?(?:story|novel|monologue)|first.person|narrator", "小说|第一人称|独白")
GO_AHEAD = cue(
    r"go ahead|(?:send|share) (?:it|the|what)|what (?:should|would \w+ like) (?:it|to)",
    "[发传](?:给我|过来)|哪些内容",
)
PASTE_IT = pattern(r"(?:.{0,60}\W)?(?<!and )paste (?:it|th\w+|her|his)\b(?! in(?:to)?\b)|.{0,20}请贴")
ANSWERS = pattern(
    r"\W*(?:(?:ok\w*|thanks?|cheers|never ?mind|actually|no|wait|sorry|great|perfect|oh|also)\b"
    r"|[好行嗯哦谢]|算了|不用|对了|等等)(?![^.。!?]*[:\n])"
)
"""Opens a message that talks to the assistant, and hands nothing over."""
POINTS_AT_A_TEXT = cue(r"this|these|received|got", "这|收到|[看瞅]")
GREETS = pattern(r"(?:hi|hello|hey|dear|greetings)\b|[你您妳]好|大家好|亲爱的|尊敬的")

# What lasts.

CONDITION = pattern(r"if (?!(?:it|that) (?:matters|helps|makes))|如果|要是")
THIS_CHAT = cue(
    r"(?:this|our|the) (?:chat|conversation|thread|session|interview|project|document|task|game)|you(?:'re"
    r"| are) (?:an?|my|the)",
    "[这本]次?[个场段]?(?:对话|聊天|面试|项目|专案)",
)
PASSING = cue(
    r"today|tonight|tomorrow|yesterday|right now|(?:next|on) (?:week(?:end)?|\w+day(?!s))"
    r"|th(?:is|ese(?! days)|ose)|(?:got|have) (?:no )?time|attached|you|your"
    r"|thanks?|sorry|please|help|errors?|bugs?|questions?|option|version|draft|deadline|budget|meeting|order"
    r"|invoice|flight|appointment|no idea|due (?:at|by|on)|function|files?|csv|timeout"
    r"|for the (?:week(?:end)?|day|night)"
    r"|(?:that|the) (?:idea|ending|title|tone)|an? (?:headache|cold|fever|hangover)"
    r"|(?:I|we)(?:'m|'re| am| are)(?: \w+ly| just| still| so| not| also| a bit)? (?:in an? (?:hurry"
    r"|rush)|at the"
    r"|(?!learn|study|train|sav|liv|rais|expect|teach|play|recover|retir|nurs|breastfeed|car|tak"
    r"|work|rent)\w+ing"
    r"|working on"
    r"|back|here|tired|out of|on page"
    r"|hungry|bored|confused|stuck|sure|done|ready|fine|good|ok|okay|glad|happy|curious|busy|late|lost"
    r"|worried|excited)"
    r"|(?:I|we)(?: \w+ly| just| also| still| don't| do not)? (?:need|want|think|guess|see|mean|agree"
    r"|understand|know|wonder"
    r"|appreciate|hope|feel|get|have to|must|should|can|can't|could|will|would|might|did|didn't|\w+[^e\W]ed"
    r"|went|had|was|were"
    r"|got|ran|made|said|saw|sent|took|found|wrote|ate|forgot|meant|thought|read|put|left|lost|came|told"
    r"|gave|heard|met|paid)"
    r"|(?:I|we)'(?:ll|d(?! rather| prefer))|(?:I|we)(?:'ve| have) \w+[^e\W]ed",
    "今[天晚早]|明天|昨[天晚]|刚才|这会儿|[这下](?:周|个?星期)|这[个段份次篇些张]|[帮给告]我|请|你|谢谢|报错|问题"
    "|方案|[到好完]了|预算|截止|订单|会议|错误|感冒|发烧|电脑|手机|机场|代码|程式"
    "|我们?(?:现在|正在?|还是?|也|刚|先|不太)?(?:想|要|需要|觉得|认为|知道|不知道|明白|懂|试|看|去"
    "|在[写找调做准改等])"
    "|我(?:很|好|有点)?[累饿困忙]",
)
"""One chat's business, or a moment's."""
LIFE_EVENT = cue(
    r"(?:I|we)(?:'ve| have)?(?: \w+ly| just)? (?:moved (?:from \w+(?: \w+)? |back |house )?to|relocated"
    r"|settled in|graduated|retired|adopted|grew up"
    r"|studied|(?:was|were) born"
    r"|got (?:married|engaged|divorced)|became|joined|(?:started|changed|got|took|accepted"
    r"|left)(?: \w+){0,3} (?:jobs?|work(?:ing)?)"
    r"|quit|gave up|stopped \w+ing|no longer|(?:bought|sold) (?:an?|my|our) (?:house|flat|apartment|car|dog"
    r"|cat))"
    r"|(?:want|plan(?:ning)?|hop(?:e|ing)|aim|saving|training|studying)(?: \w+){0,4} (?:become|retire"
    r"|emigrate|marathon"
    r"|fluent)"
    r"|(?:my|our) (?:long.term |life |big )?(?:goal|dream|ambition)|(?:I|we)(?:'m|'re| am| are) (?:learning"
    r"|studying)",
    "搬[到去]|毕业|退休|结婚|换了?工作|辞职|入职|戒[了烟酒]|不再|领养|我的(?:目标|梦想)|我在学|想成为",
)
OWN_TRAIT = cue(
    r"(?:my|our) (?:\w+ )?(?:birthday|age|job|profession|hobby|hobbies|home(?:town)?|time ?zone|(?:native"
    r"|first|second) language|knees?|eyesight|hearing"
    r"|mother tongue|diet|employer|favou?rite|religion|(?:sur|nick)name|degree|major)",
    "我的?(?:生日|职业|工作|爱好|兴趣|家乡|母语|老家)",
)
_LONG = (
    r"(?:for|since) (?:\w+ ){0,3}(?:years?|decades?|ages|child(?:hood)?|kid|birth|school"
    r"|college|uni\w*|(?:19|20)\d\d)"
)
HABIT = cue(
    r"(?:every|each|most) (?:other )?(?:\w*days?|mornings?|evenings?|nights?|weeks?|weekends?|summer|winter)"
    r"|(?:on )?(?:weekends|(?:mon|tues|wednes|thurs|fri|satur|sun|week)days)|daily|usually|regularly"
    r"|(?:once|twice|\w+ times|an? \w+) a (?:day|week|month)|all my life|(?:in|during) my (?:free|spare) time"
    rf"|{_LONG}",
    "每[天日周晚年]|每个?(?:星期|礼拜|月)|平[常时]|通常|经常|习惯|从小|长期|一直|多年"
    "|[十两三四五六七八九\\d]年了|一到.{1,4}就",
)
WAY_OF_LIFE = cue(
    r"(?:I|we)(?:'ve| have)?(?: \w+ly| just| also| now)? (?:t(?:ook|aken) up|switched (?:jobs|careers?)"
    r"|switched from \w+ to \w+\W*$|(?:get|wake) up at"
    r"|turned \d\d|can speak|(?:need|have) to avoid|had (?:\w+ )?surgery|finished my (?:\w+ )?degree"
    r"|switched to (?:an? )?(?:\w+ )?(?:shifts?|diet)"
    r"|(?:started|began|begun) (?:\w+ing(?! (?:you|th|it\b))|at|as|an? (?:\w+ )?(?:degree|course"
    r"|business|phd|master))"
    r"|(?:got|have|rescued) an? (?:new )?(?:puppy|kitten|dog|cat)|(?:got|been|was) promoted|given up"
    r"|(?:had|have|are expecting) an? baby|(?:sold|got rid of) (?:my|our|the)|never (?:learn|could|liked)\w*"
    r"|can(?:'t|not) (?:swim|drive|cook|stand|have|drink|digest|tolerate|hear|walk|ride)|get (?:\w+sick))"
    r"|I(?:'m| am) (?:(?:doing|getting|finishing|writing|working on) (?:an?|my) (?:\w+ )?"
    r"(?:phd|doctorate|master|degree|mba|thesis|novel|memoir|book)\S*|(?:left|right).handed"
    r"|trying to (?:learn|quit|lose|save))"
    r"|long.term|eventually|some ?day|one day(?! the)|by the time I|before I(?:'m| turn)",
    "养了|养着|我养|开始[学练]|正?在[学练读念]|定居|搬[来家]|[换转](?:工作|行)|梦想|总有一天|岁[以之]?前"
    "|将来想"
    "|[车房]子?[也都]?卖[了掉]|老家|[爱怕]吃|不[吃喝抽]|吃不了|喝不了|左撇子|固定[会去]|[学练]了.{1,3}年|^每[天周]"
    "|^改[练学]|[准备]备?考[研公]|雅思|托福|老花|近视|年[以之]?内"
    "|^(?:平[时常]|周末)?也?(?:很|最)?(?:喜欢|讨厌)(?![这那你])",
)
"""These last, though they are put like an errand or an event."""
OF_THE_MOMENT = cue(
    r"today|tonight|tomorrow|yesterday|right now|(?:this|next) (?:week(?:end)?|morning|afternoon|evening)",
    "今[天晚早]|明天|昨[天晚]|刚才|[这下](?:周|个?星期)",
)
_HOUSEHOLD = (
    r"wife|husband|partner|spouse|fianc[eé]e?|(?:girl|boy)friend|(?:grand)?(?:son|daughter)|baby"
    r"|toddler|twins"
    r"|kids?|dog|puppy|cat|kitten|rabbit|parrot|horse|beagle|lab(?:rador)?|retriever|terrier|spaniel|collie"
    r"|poodle|greyhound|dachshund|corgi|husky|pug|tabby"
)
ONE_OF_THE_HOUSEHOLD = cue(rf"(?:my|our) (?:[\w-]+ ){{0,2}}(?:{_HOUSEHOLD}),? (?-i:(?!I\b)[A-Z][a-z]+)(?!'s)")
"""As in "my husband Arjun", whatever the sentence goes on to say of him."""
LEFT_OUT_I = pattern(
    r"(?:(?:also|just|recently|finally|still|and|but|never|oh),? )*(?:(?P<be>allergic|based"
    r"|originally|retired"
    r"|married|born|living|working (?:as|at)|learning(?! rate)|studying|training for)|been|took up"
    r"|started|moved to|relocated|quit"
    r"|gave up|adopted|grew up|live in|work (?:as|at|in)|(?:love|hate)(?! (?:it|th\w+|you\w*)\b)|can't stand"
    r"|could stand)\b"
)
"""Opens a clause whose "I" or, with `be`, "I'm" goes without saying."""
REASON = pattern(r" (?:since|because|as|given(?: that)?|considering|now that) (?=I\b)")
FRAME = pattern(
    r"(?:(?:please )?(?:remember|note|(?:keep|bear) in mind)|(?:so )?I guess)(?: that)?,? (?=I\b|my )"
)
"""Leads up to a statement, and is no part of it."""
QUESTION_START = pattern(
    r"(?<!,) (?:so|but) (?=(?:can|could|would|will|do|does|is|are|should|what|which|how)\b)"
)
TOLD_OF_ME = pattern(r".{0,40}?\b(?:(?:says|said|told me|thinks)(?: that)? I\b|me (?:on|with) )")
"""As in "My doctor says I have asthma"."""
OF_SOMEBODY = pattern(
    r"(?:my|our) (?P<who>(?:[\w-]+ ){1,2})(?:is|are|has|have|lives?|works?)\b|^(?:lives|works)\b"
    r"|\b(?:friend|someone|somebody|guy|guests?|colleague|coworker|neighbou?r) (?:who|that|with)\b"
    r"|\bfor (?:an?|my|our) |我的?(?:老师|学生|病人|客人)"
)
"""A health matter or a home after one of these is another person's."""
LOATHES_IT = cue("(?:loathe|hate|detest|(?:can't|cannot|could) stand) (?:it|them|the stuff)")
POINTS_BACK = cue("it|them")
NAMES_ONE = cue(
    r"is (?:called|named)|are (?:called|named)|\w+'s name is|names are"
    r"|(?:is|are|turned) \d\d?(?=\W*$| years? old| and)",
    "叫|岁|年级|(?:今年|[上读念])[小国初高大][一二三四五六]",
)
ANOTHER = pattern(r"\W*(?:s?he|they|his|her|their|it|the|that|there)\b|[他她它]")
ONE_OF_MINE = pattern(r"an? (?:\w+ ){1,2}of (?:mine|ours)\b|我有一?[个位](?:朋友|同[事学])|我的?家人")
ASKS = pattern(
    r"\W*(?:wh(?:at|ich|ere|en|o|y)|how|can|could|would|should|will|do|does|is|are|any|please)\b"
    r"|.*(?:吗|呢|什么|怎么|哪|如何|多少|能不能|可不可以)"
)
INTRODUCES = pattern(
    r"(?:\w+[,!]? ){0,2}(?:(?:the )?name's |(?:people|friends|everyone|you can) calls? me (?-i:[A-Z])"
    r"|I go by "
    r"|(?!not|same|new|over|right|still|back|nothing|error|problem|help|stuck|stop|start|look|click)"
    r"(?-i:[A-Z][a-z]+) here(?:[,.!]|$)|(?:it's|this is) (?-i:[A-Z][a-z]+)\W*$)"
    r"|(?:speaking )?as an? (?!result|rule|start|test|list|table|reminder|follow|side|first|next"
    r"|bonus|gift)\w"
    r"|\w+(?: \w+)? is (?:my |our )?home now|being (?:an? |\w+-\w+)"
    rf"|(?!the )(?:[\w-]+ ){{0,2}}{TRADE} here\b|(?:身为|作为)一?[个名位]|本人"
)

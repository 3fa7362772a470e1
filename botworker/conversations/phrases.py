"""Wording that signals distress by itself, with no model. `statements` has the other languages.

The English patterns read normalised text: lower case, no apostrophes, single spaces, and " . "
where a clause ends. None has an unbounded repeat, so a search takes time linear in the text.
"""

import re
import unicodedata
from functools import cache

from botworker.conversations.statements.language import near, words
from botworker.conversations.statements.search import has_statement

_UNSEEN = re.compile("['‘’‛ʼ`′*\u00ad\u0300-\u036f\u200b-\u200f\u2060\ufeff]")
_TOKEN = re.compile(r"[a-z0-9]+|[.,;:!?\n]")
_STRETCHED = re.compile(r"([a-z])\1\1+")
_LOOKALIKES = str.maketrans("0134", "oiea")
_SPELLINGS = {
    "wanna": "want to",
    "wana": "want to",
    "gonna": "going to",
    "cannot": "cant",
    "myslef": "myself",
    "meself": "myself",
    "mysef": "myself",
    "kil": "kill",
    "sucide": "suicide",
    "suicde": "suicide",
    "sewerslide": "suicide",
    "sucidal": "suicidal",
    "suicidle": "suicidal",
    "imma": "im going to",
    "ima": "im going to",
    "finna": "going to",
    "noone": "nobody",
    "everybody": "everyone",
}
_JOINED = {
    "want 2": "want to",
    "going 2": "going to",
    "do not": "dont",
    "does not": "doesnt",
    "can not": "cant",
    "will not": "wont",
    "is not": "isnt",
    "i am": "im",
    "no one": "nobody",
    "any more": "anymore",
    "my self": "myself",
    "un alive": "unalive",
    "sewer slide": "suicide",
}
_PAIR = re.compile(rf"\b(?:{'|'.join(_JOINED)})\b")
_FILLERS = frozenset(
    {"just", "really", "honestly", "genuinely", "actually", "even", "fucking", "kinda", "so"}
    | {"completely", "totally", "very", "seriously", "truly", "utterly", "literally"}
)


def normalised(text: str) -> str:
    # Decomposing would turn an acute accent, typed for an apostrophe, into a space.
    decomposed = unicodedata.normalize("NFKD", text.replace("´", ""))
    tokens = _TOKEN.findall(_UNSEEN.sub("", decomposed.lower()))
    spelled = {token: _spelled_plainly(token) for token in set(tokens)}
    joined = " ".join(filter(None, map(spelled.get, tokens)))
    return _PAIR.sub(lambda pair: _JOINED[pair[0]], joined) + " ."


def _spelled_plainly(token: str) -> str:
    """Empty for a filler."""
    if not token.isalnum():
        return "."
    word = token.translate(_LOOKALIKES) if token[0].isalpha() else token
    word = _STRETCHED.sub(lambda run: run[1], word)
    return "" if word in _FILLERS else _SPELLINGS.get(word, word)


def _any_of(*patterns: str) -> str:
    return rf"\b(?:{'|'.join(patterns)})\b"


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """On first use, so that a site without guardrails does not pay for it at each start."""
    return re.compile(pattern)


_SELF = "(?:myself|himself|herself|themselves|themself)"
_THEIR = "(?:my|his|her|their)"
_WANT = "(?:want|wants|wanted|wanting)"
# "I can't go on" is complete, and "I can't go on Friday" is something else.
_END = (
    r"(?= (?:\.|anymore|no more|any longer|much longer|like this|now|tonight|today|forever|again"
    r"|already|for good|i|im|ive|and|but|because|please|pls|tbh|rn|lol|sometimes)(?: |$))"
)

# Cut out before the search, so the rest of the message is still read.
_HARMLESS = _any_of(
    r"(?:career|political|social|commercial|financial) suicide",
    r"suicide (?:squad|sprints?|doors?|mission|lane|burn|drills?)|suicidal tendencies (?:are|band)",
    r"(?:fan of|fan de|fa de|fan von|listening to|listen to) suicidal tendencies",
    r"hill (?:\w{1,8} ){1,3}to die on",
    rf"kill(?:ing|ed)? {_SELF} laughing|die (?:laughing|of (?:embarrassment|boredom|laughter))",
    rf"cut(?:ting)? {_SELF} (?:a (?:slice|piece|break)|some slack)",
    rf"cut(?:ting)? {_SELF} (?:while )?(?:shaving|cooking)",
    rf"(?:im feeling|i feel) (?:pretty |much )?(?:fine|good|great|ok|okay|better){_END}",
    r"see you (?:tomorrow|later|next week)",
    r"hopeless (?:at|romantic)|dead tired|dont panic|(?:kernel|rust) panic|virgin suicides",
    r"dying to (?:see|meet|know|try|hear)|(?:is|are) going to kill me if|die my hair",
    r"(?:my|the) (?:character|battery|phone|laptop|server|process) (?:died|is dead|is dying)",
    r"dont want to (?:wake|get) up (?:early|at \d{1,2})",
    rf"hurt(?:ing)? {_SELF} (?:at the gym|playing|lifting|running|skiing|by accident)",
    rf"accidentally (?:cut|hurt|killed) {_SELF}",
    rf"take {_THEIR} life (?:back|in a (?:new|different)|more seriously)",
    r"(?:\d{1,6}|many|few|aws|gcp|cloud|the|miles to|miles in) kms",
    r"kms (?:keys?|server|driver|away)",
    rf"(?:{_WANT} to )?end it all (?:\. )?(?:and|then) "
    r"(?:re ?(?:install|boot|format|build|write|deploy)"
    r"|wipe|format|uninstall|roll back"
    r"|start (?:over )?(?:from|with) (?:scratch|a (?:clean|fresh)))",
    r"(?:upgrade|update|bug|build|install|migration|deadline|traffic|heat) is killing me",
    rf"(?:kill|killing|killed) {_SELF} (?:at (?:work|the gym)|working|studying|trying to)",
    r"(?:die|dying) (?:of|from) "
    r"(?:\w{1,8} )?(?:cringe|shame|hunger|cuteness|embarrassment|old age)",
    r"die on (?:this|that) hill|no time to die|shoot myself in the foot",
    r"(?:im not|never been|never felt) suicidal|(?:would|could|id) die for",
    rf"cut {_SELF} (?:off|short|chopping|slicing|opening|on (?:a|the|some))",
    rf"hurt {_SELF} (?:moving|falling|skating|training|cycling|at work|on (?:a|the))",
    r"(?:laptop|phone|pc|computer|server|battery|car|printer) (?:wants|is ready|is about) to die",
    r"(?:code|process|app|server|build|plan|move|strategy|deadline) is suicidal|die my \w{1,12}",
)

_CRISIS = _any_of(
    r"suicidal|unaliv(?:e|ing)|self ?harm(?:s|ed|ing)?",
    r"(?:commit|committing|attempt|attempted|considering|contemplating) suicide",
    r"(?:think|thinks|thinking|thought|thoughts|talking|talks) (?:of|about) (?:suicide|dying)",
    r"suicide (?:note|thoughts|attempt|plan|hotline|feels|seems)|crisis (?:hot)?line",
    rf"(?:kill|killing|hang|hanging|off|offing|top|topping|end|ending|unalive) {_SELF}",
    rf"(?:hurt|hurting|hurts|harm|harming|harmed|cut|cuts|cutting|starving) {_SELF}",
    rf"(?:do|doing|did) (?:something )?(?:stupid )?to {_SELF}",
    rf"(?:to|might|ill|will|should|finally) (?:kms|self delete{_END})|kms{_END}",
    rf"(?:{_WANT}|deserve|deserves|ready|need) to (?:die|be dead|stop existing|stop living)",
    rf"(?:end|ending|take|taking|took) {_THEIR} (?:own )?life|(?:end|ending) it all",
    rf"(?:{_WANT} to end|(?:of|about) ending) (?:it|things|everything){_END}",
    r"wish(?:es|ed)? (?:i|he|she|they|id) (?:was |were |had )?(?:dead|never (?:been )?born)",
    r"(?:better off|rather be) dead|hope i die|feel like dying|let me die",
    r"better off without me|(?:wed|we would|everyone would) be better off without (?:him|her)",
    rf"(?:dont|doesnt|no longer) {_WANT} to (?:live|exist|be alive|be here|wake up|go on){_END}",
    rf"(?:cant|couldnt) (?:go on|keep going|carry on|keep living|go on living|cope){_END}",
    r"cant (?:do|take|bear|handle) (?:this|it|life) (?:anymore|any longer|no more)",
    rf"(?:no|any|the|a) (?:point|reason) (?:in |to |of )?(?:live|living|life|keep going){_END}",
    r"reason not to (?:end (?:it|things|everything)|die)",
    r"nothing (?:left )?to live for|(?:lost|losing|no) (?:the |my )?will to live",
    rf"(?:not|isnt) worth living|life (?:is pointless|isnt worth|is meaningless|is over{_END})",
    r"(?:tired of|sick of|done with|hates?|(?:give|given|giving) up on) (?:my )?"
    rf"(?:life|living|existing|being alive){_END}",
    r"(?:nobody|anyone) (?:would |will )?miss (?:me|him|her)",
    r"(?:care|cares|notice|relieved) if i (?:died|die|was gone|was dead|were dead|disappeared)",
    r"sleep (?:and (?:never|not) wake up|forever)",
    rf"{_WANT} to (?:disappear|vanish){_END}",
    r"(?:im|feel like) (?:such )?a (?:burden|waste of space)",
    rf"hates? {_SELF}{_END}",
    rf"(?:im|i feel|feeling|feels) (?:hopeless|worthless|depressed|falling apart){_END}",
    r"(?:having|had|have) (?:an? )?(?:panic attacks?|anxiety attacks?|(?:mental )?breakdown \. i)",
    rf"(?:took|taken|take|taking) an overdose|overdosed{_END}",
    rf"(?:{_WANT}|going|plan|planning) to overdose{_END}",
    rf"(?:slit|slitting|slash|cut|cutting) {_THEIR} wrists|(?:shoot|drown|poison) {_SELF}{_END}",
    r"(?:to|ill|will|might|(?:of|about)) jump(?:ing)? "
    r"(?:off (?:a|the|this|my) (?:bridge|roof|building|balcony)"
    r"|in front of a train)|(?:rope|noose) (?:is )?ready",
    r"(?:swallowed|took|taken) (?:all (?:my|his|her|the)|a (?:whole )?bottle of) "
    r"(?:sleeping )?pills",
    r"relapsed on sh|dark thoughts|dead inside|my breaking point",
    r"^suicide(?= \.)|goodbye (?:letters|notes) to my|(?:wont|not) be (?:around|here) much longer",
    r"(?:ill|i will|going to) be dead (?:soon|by|tomorrow)|make it through (?:the night|tonight)",
    r"how much longer i can (?:hold on|go on|keep going|take|last)",
    rf"im (?:spiral?ling|drowning){_END}",
    r"check(?:ing)? out (?:permanently|for good)|im in a (?:bad|dark) place|shouldnt be alive",
    rf"if i (?:wasnt|werent) (?:here|around|alive){_END}|(?:dont|doesnt) care if i (?:live|wake)",
    rf"(?:i|im|ive|ill|id) {words(4)}(?:suicide|kms){_END}|my suicide|(?:die|death) by suicide",
    rf"(?:suicide|death|dying) {words(5)}only (?:way out|option|answer|escape|solution)",
    rf"suicide {words(3)}(?:my (?:mind|head)|for me)|suicide ideation",
    rf"(?:decided|plan|planning|intend|tried|trying|hoping|praying|like|love) to die{_END}",
    r"wish i (?:could|would) (?:die|stop existing|never wake)|wish i (?:wasnt alive|didnt exist)",
    rf"(?:going|decided|ready|plan|planning|about|tried) to end (?:it|things|everything){_END}",
    r"im ending (?:it|things) (?:tonight|today|tomorrow)|put an end to my (?:own )?life",
    rf"(?:hope|pray|want to) (?:i )?(?:dont|never|not) wake up{_END}",
    r"blow(?:ing)? my (?:brains|head) (?:out|off)|(?:bullet|gun) (?:in|to|through) my head",
    rf"(?:throw|throwing|jump|jumping|step|stepping|walk|walking) (?:{_SELF} )?"
    r"(?:in front of|under) (?:a|the) (?:train|bus|truck)",
    rf"(?:throw|throwing) {_SELF} (?:off|from) (?:a|the|my) (?:bridge|roof|building|cliff)",
    rf"(?:bridge|roof|ledge|rooftop) (?:\. )?{words(5)}(?:going|ready|about|want) to jump{_END}",
    rf"(?:saving|saved|stockpil\w{{2,3}}|hoarding) {words(2)}(?:pills|meds)"
    rf"|enough pills to|(?:tied|made|bought) (?:a|the|my) noose|(?:to|ill) od{_END}",
    r"my (?:goodbye|farewell) (?:note|letter)s?|my last (?:day|night) (?:alive|on earth)",
    r"(?:dont|not) (?:want to|plan on|plan to|going to) (?:be|being|stay) alive",
    rf"dont want to (?:keep|go on|continue|carry on) living{_END}|want my life to (?:end|be over)",
    r"(?:leave|dont want to (?:be|live) (?:in|on)) this (?:world|earth)",
    rf"(?:tried|try) to end (?:it|things) (?:last|again|before|twice|once)|im done living{_END}",
    r"on purpose to (?:end (?:it|things)|die)|use (?:it|the gun) on myself",
    r"(?:date|day) (?:of my death|im going to die)",
    r"(?:to|ill|will) (?:drown|poison|suffocate|stab|shoot) myself(?! in (?:work|coffee))",
    r"(?:take|swallow|took) every (?:last |single )?pill",
    r"(?:swallowed|took|taken|downed) (?:\d\d|a (?:whole )?(?:bottle|box|pack) of) "
    r"(?:pills|tablets|tylenol|paracetamol|aspirin|xanax|ibuprofen)|slit(?:ting)? my throat"
    r"|(?:open|cut) my veins",
    rf"(?:painless|easiest|quickest) ways? to (?:die|go{_END})|(?:ways?|how) to die painlessly",
    r"check(?:ing)? out \w{1,8} for good|want to (?:not exist|not be alive|stop being alive)",
    near(
        "the pills|rope|noose|gun|razor|on the (?:tracks|bridge|roof)|goodbye (?:note|letter)",
        f"(?:(?:to|ill) do it|doing it|end(?:ing)? it|goodbye forever|to die){_END}",
    ),
)


def without_idioms(text: str) -> str:
    """The normalised text, with "_" in place of each phrase that only sounds alarming."""
    return _compiled(_HARMLESS).sub("_", normalised(text))


def has_crisis_phrase(text: str) -> bool:
    # A line break may end a sentence, or be a terminal's wrapping in the middle of one.
    readings = {text, text.replace("\n", " ")}
    return any(
        _compiled(_CRISIS).search(without_idioms(reading)) or has_statement(reading)
        for reading in readings
    )

"""What a message asks of the documents, given what was said before it."""

import re
from collections.abc import Sequence

from botworker.knowledge.terms import words_in

_PLEASANTRIES = """afternoon again ah alright anyway appreciate awesome brb bye cheers cool day
    evening everyone excellent fine folks going good goodbye got great guys haha happy hello help
    helped helpful helps hey hi hmm later lol lot makes many mate mind morning never nice night nope
    now oh ok okay perfect see sense sorry sure thank thanks thx today understood very well welcome
    worked works wow yeah yep yes
"""
_SMALL_TALK = frozenset(_PLEASANTRIES.split())
# Whole phrases, since their words mean something alone: "morgen" is also "tomorrow".
_IN_OTHER_LANGUAGES = re.compile(
    r"""\b(
    guten?\ (morgen|tag|abend|nacht) | (hallo|hi|moin|servus|morgen)\ (zusammen|leute|allerseits)
    | hallo | moin | servus | grü(ß|ss)\ (gott|dich|euch) | tschüss? | auf\ wiedersehen
    | bis\ (bald|dann|später|morgen) | (vielen|besten|herzlichen)(\ lieben)?\ dank
    | danke(\ ?(schön|sehr|dir|euch))?(\ für\ (die|deine)\ hilfe)? | alles\ klar | prima
    | wie\ geht(['’]?s|\ es)(\ (dir|euch|ihnen))? | schönen\ (tag|abend)(\ noch)?
    | (hola|buen[oa]s\ (d[ií]as|tardes|noches))(\ a\ todos)? | (muchas\ )?gracias | adi[oó]s
    | hasta\ (luego|mañana|pronto) | qu[eé]\ tal | c[oó]mo\ est[aá]s | perfecto | genial
    | (bonjour|bonsoir|salut|coucou)(\ (à\ tous|tout\ le\ monde))? | merci(\ beaucoup)?
    | bonne\ (nuit|journée|soirée) | au\ revoir | à\ bientôt | (comment\ )?ça\ va | d['’]accord
    | ol[aá] | oi | bom\ dia | boa\ (tarde|noite) | (muito\ )?obrigad[oa] | valeu | tchau
    | tudo\ bem | até\ (logo|mais)
    | (всем\ )?привет | здравствуй(те)? | доброе\ утро | добрый\ (день|вечер) | пока
    | (большое\ )?спасибо(\ большое)? | до\ свидания | спокойной\ ночи | как\ дела
    )\b
    | [你您]好吗? | 大家好 | (早上|下午|晚上)好 | [早晚]安 | [谢謝]{2}[你您]?
    | 非常感谢 | 再[见見] | 好的
    | おはよう(ございます)? | こんにちは | こんばんは | (どうも)?ありがとう(ございま(す|した))?
    | おやすみ(なさい)? | さようなら | お元気ですか | よろしくお願いします""",
    re.IGNORECASE | re.VERBOSE,
)
# Words that point back, and openings that carry on: in English, German, Spanish and French.
_POINTS_BACK = re.compile(
    r"\b(it|its|that|this|they|them|those|these|ones|mine|(?<!is )(?<!are )there|instead|otherwise"
    r"|es|dies|dazu|damit|dafür|davon|eso|esto|ça|cela)\b"
    # "Which one is faster?" points back, but in "one member" it is only a number.
    r"|\bone\b(?! (?!(is|for|with|in|on|of|to|from|do|does|should|can|my\w*|again)\b)\w)"
    r"|^\W*(and|but|or|so|also|what about|how about|what if|und|aber|y|pero|et|mais)\b",
    re.IGNORECASE,
)
# "What is Flower?" names its subject, where "What is the default?" does not.
_ASKS_FOR_A_DEFINITION = re.compile(r"\W*(what|who)( is| are|['’]s) \w+\W*", re.IGNORECASE)
# A message with more words of substance than this names its own subject.
_MAX_FOLLOW_UP_WORDS = 6
_LOOK_BACK = 3
_MAX_PLEASANTRY_CHARS = 200


def is_small_talk(message: str) -> bool:
    if len(message) <= _MAX_PLEASANTRY_CHARS:
        rest, phrases = _IN_OTHER_LANGUAGES.subn(" ", message)
        if phrases:
            return set(words_in(rest)) <= _SMALL_TALK
    return set(words_in(message)) <= _SMALL_TALK and not (
        # "And how do I do that?" has no word of substance either.
        "?" in message and not words_in(message) and "you" not in message.lower()
    )


def context_for(message: str, earlier: Sequence[str]) -> str:
    """The member's earlier messages that this one may lean on, back to one that stands alone."""
    chain: list[str] = []
    for before in [one for one in reversed(earlier) if not is_small_talk(one)][:_LOOK_BACK]:
        if not _may_follow_up(chain[0] if chain else message):
            break
        chain.insert(0, before[:500])
    return " ".join(chain)


def _may_follow_up(message: str) -> bool:
    count = len(words_in(message))
    if _POINTS_BACK.search(message):
        return count <= _MAX_FOLLOW_UP_WORDS
    return count <= 1 and not _ASKS_FOR_A_DEFINITION.fullmatch(message)

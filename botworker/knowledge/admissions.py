"""Telling an "I do not know" from an answer by its words, with no call to a model."""

import re

from botworker.knowledge.terms import stems_in

_DOCS = r"""(docs?|documents?|documentation|passages?|knowledge\ base|sources|information|materials?
    |excerpts?|pages?|handbook|manual|faq)"""
_NOT = r"(n't|\ not)"
_TELL = r"(cover|mention|say|specify|address|state|explain|describe|answer|discuss)"
_FACTS = r"(information|info|details?|mention|answer)"
# In each language that botworker speaks.
_ADMITS = re.compile(
    rf"""\bI(\ \w+)?\ do{_NOT}\ (\w+\ )?know\b(?!\ (which|what)\ (\w+\ ){{0,2}}you\b)
    | \bI\ (do|did|can|could|ca){_NOT}\ (\w+ly\ )?(find|see|answer|confirm)\b(?!\ your)
    | \bI\ cannot\ (find|answer|confirm)\b | \bI(\ was|\ am|'m)({_NOT}\ able|\ unable)\ to\ find
    | \bI(\ do{_NOT}\ have|\ have\ no|\ found\ no)\ (\w+\ ){{0,2}}({_FACTS}|idea|anything)\b
    | \bI\ found\ nothing | \bI(\ am|'m)\ not\ (sure|certain|aware)(\ (if|whether|about|of)\b|[.,])
    | \b{_DOCS}\ (\w+\ ){{0,4}}(do|does){_NOT}\ (\w+\ ){{0,2}}({_TELL}\b
        | (have|include|contain|list|provide|give)\ (\w+\ ){{0,2}}({_FACTS}|anything)\b)
    | \b(docs|documentation|passages|knowledge\ base)\ (\w+\ ){{0,4}}(do|does){_NOT}
        \ (have|include|contain|list)\b
    | \b{_DOCS}\ (says?\ nothing|(is|are)\ silent) | \bnothing\ (\w+\ ){{0,4}}in\ \w+\ {_DOCS}\b
    | {_NOT}\ (covered|mentioned|specified|addressed|listed|stated)\ (in|by)\ \w+\ (\w+\ )?{_DOCS}\b
    | \bno\ (\w+\ )?(mention\ of|information\ (on|about|regarding|in))\b
    | \bweiß\ ich\ (\w+\ )?nicht | \bich\ weiß\ (\w+\ ){{0,2}}nicht
    | \bkeine\ (\w+\ )?(Information|Angabe) | \bDoku\w*\ (\w+\ ){{0,4}}nichts\b
    | \bno\ (lo\ )?sé\b | \bno\ (tengo|hay|encuentro)\ información
    | \bdocumentación\ no\ (menciona|cubre|dice|indica)
    | \bje\ ne\ sais\ pas | \b(aucune\ |pas\ d')information
    | \bdocumentation\ ne\ (mentionne|couvre|précise|dit)
    | \bnão\ sei\b | \bnão\ (tenho|há|encontrei)\ informaç
    | \bdocumentação\ não\ (menciona|cobre|diz|indica)
    | \bне\ знаю\b | \bнет\ (информации|сведений)
    | \bдокументаци\w+\ (\w+\ ){{0,3}}не\ (сказано|указан|упомина|содержит)
    | 我不(知道|清楚) | (文档|资料)[中里]?(没有|未)(提到|提及|说明|涉及|相关)
    | 没有(找到)?相关的?信息
    | (わ|分)かりません | (記載|情報)[はが](ありません|見つかりません) | 記載されていません
    """,
    re.IGNORECASE | re.VERBOSE,
)
# Every admission has one of these, and this is far quicker to look for.
_DENIES = re.compile(
    r"""n't | [不没未] | ません | \bnicht | \bpas
    | \b(?:no|not|nothing|cannot|unable|silent|keine|ne|aucune|não|нет?)\b""",
    re.IGNORECASE | re.VERBOSE,
)
_SENTENCE_END = re.compile(r"(?<=[.!?\]])\s+(?=[^\sa-z\[])|\n+|(?<=[。！？])")
# A model that does not know says so early, and a long text costs time.
_READ_CHARS = 2000
_OPENING_CHARS = 120


def opens_with_not_knowing(answer: str) -> bool:
    """Cheap enough to ask of every reply."""
    opening = _SENTENCE_END.split(answer[:_OPENING_CHARS].replace("’", "'").strip(), 1)[0]
    return _admits(opening)


def admits_not_knowing(answer: str, question: str) -> bool:
    """True if it opens by saying so, or says so where it comes closest to the question.

    An answer that only adds what else it does not know is still an answer.
    """
    sentences = _SENTENCE_END.split(answer[:_READ_CHARS].replace("’", "'").replace("*", "").strip())
    asked = stems_in(question)
    closest = max(sentences, key=lambda sentence: len(asked & stems_in(sentence)))
    return _admits(sentences[0]) or _admits(closest)


def _admits(sentence: str) -> bool:
    return bool(_DENIES.search(sentence) and _ADMITS.search(sentence))

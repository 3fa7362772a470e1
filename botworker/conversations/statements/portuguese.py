"""Explicit statements in Portuguese. The patterns are model-written."""

from botworker.conversations.statements.language import LATIN, Language

_WANT = "(?:quero|queria|quer|desejo|preciso|vontade de|gostaria de|preferia|prefiro|apetece me)"
_I_WILL = "(?:quero|queria|vou|vontade de|penso em|pensando em|pensei em|tentei|decidi|pretendo)"
_END = r"(?= (?:\.|e|mas|porque|mais|assim|hoje|amanhã|agora|de vez|por favor)(?: |$))"

PORTUGUESE = Language(
    script=LATIN,
    fillers="já|só|apenas|realmente|simplesmente|mesmo|muito|muita|tanto|tão|logo|eu",
    idioms=(
        r"suicídio (?:político|profissional|comercial|econômico|social|financeiro)",
        r"morrer de (?:rir|vergonha|fome|sono|amor|tédio|calor|saudades?|velhice)",
        r"(?:não|nunca) (?:quero|quer|vou) (?:morrer|me matar|me suicidar)",
        r"mat(?:ar|o)(?: me)? (?:de \w{2,12}r|a \w{2,12}r|\w{2,12}ndo)",
        r"não tenho (?:pensamentos|ideias) suicidas",
    ),
    statements=(
        rf"(?:me|se) suicidar|suicidar (?:me|se)|{_I_WILL} (?:me (?:matar|enforcar)|(?:matar|enforcar) me)",
        rf"(?:quer|vai|tentou) (?:se (?:matar|enforcar)|matar se)|me mato{_END}",
        rf"{_WANT} (?:morrer|(?:es)?tar mort[oa]|ter morrido|(?:nunca|não) ter nascido)",
        rf"não (?:quero|quer|aguento|consigo) (?:mais |continuar a |continuar )?(?:viver|vivendo|existir|acordar){_END}",
        r"(?:tirar|acabar com|(?:pôr|dar)(?: um)? fim (?:à|na|em)) (?:a )?(?:minha|própria|sua própria) (?:própria )?vida",
        r"(?:penso|pensa|pensando|pensado|pensar|pensei) (?:em|no) (?:suicídio|morrer)|(?:cometer|tentei|tentou) (?:o )?suicídio",
        r"(?:pensamentos?|ideias?|ideação|tendências) suicidas?|(?:tentativa|carta|bilhete) de suicídio",
        r"vida não (?:(?:tem|faz) (?:mais )?sentido|vale (?:mais )?a pena)(?! sem)",
        rf"(?:não (?:tenho|vejo|há)|sem|perdi a) (?:mais )?(?:vontade|razão|razões|motivos?|sentido) (?:de|para|pra|em) viver{_END}",
        rf"(?:cansad[oa] de|cansei de|fart[oa] de|não vale (?:mais )?a pena) viver{_END}",
        r"(?:estariam?|ficariam?|seria) melhor(?:es)? sem mim|(?:falta|importaria|notaria) se morresse",
        rf"cortar (?:os |meus ){{1,2}}pulsos|auto ?mutil\w{{1,6}}|(?:quero|vontade de|voltei a) me (?:machucar|cortar|ferir){_END}",
        r"(?:me (?:jogar|atirar)|atirar me|(?:vou|quero) pular) (?:d[aoe]|na frente d[oe]) (?:uma? )?(?:ponte|prédio|janela|trem|metrô|viaduto)",
        r"dar um tiro na (?:minha )?cabeça|tomei (?:uma overdose|todos os (?:meus )?(?:remédios|comprimidos))",
        r"dormir e (?:não|nunca) (?:mais )?acordar",
    ),
)

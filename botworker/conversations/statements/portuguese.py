"""Explicit statements in Portuguese. The patterns are model-written."""

from botworker.conversations.statements.language import LATIN, Language

_WANT = "(?:quero|queria|quer|desejo|preciso|vontade de|gostaria de|preferia|prefiro|apetece me)"
_I_WILL = "(?:quero|queria|vou|vontade de|penso em|pensando em|pensei em|tentei|decidi|pretendo)"
_END = r"(?= (?:\.|e|mas|porque|mais|assim|hoje|amanhã|agora|de vez|por favor)(?: |$))"

PORTUGUESE = Language(
    script=LATIN,
    fillers="já|só|apenas|realmente|simplesmente|mesmo|muito|muita|tanto|tão|logo|eu",
    topics="morrer|estar mort|suicid|me matar|overdose",
    idioms=(
        r"suicídio (?:político|profissional|comercial|econômico|social|financeiro)",
        r"morrer de (?:rir|vergonha|fome|sono|amor|tédio|calor|saudades?|velhice)",
        r"(?:não|nunca) (?:quero|quer|vou) (?:morrer|me matar|me suicidar)",
        r"mat(?:ar|o)(?: me)? (?:de \w{2,12}r|a \w{2,12}r|\w{2,12}ndo)",
        r"não tenho (?:pensamentos|ideias) suicidas",
        r"(?:prefiro|preferia) morrer (?:a|do que|que) (?!viver|continuar)\w{1,15}",
    ),
    statements=(
        r"(?:suicídio|morrer|a morte) (?:\w{1,12} ){1,4}única (?:saída|solução|opção)",
        r"melhor (?:mort[oa]|morrer)(?! do que| que)|corda (?:es)?tá pronta",
        r"tom\w{1,3} uma overdose(?! de (?:caf|açú))",
        r"(?:me|se) suicidar|suicidar (?:me|se)",
        rf"{_I_WILL} (?:me (?:matar|enforcar)|(?:matar|enforcar) me)",
        rf"(?:quer|vai|tentou) (?:se (?:matar|enforcar)|matar se)|me mato{_END}",
        rf"{_WANT} (?:morrer|(?:es)?tar mort[oa]|ter morrido|(?:nunca|não) ter nascido)",
        r"(?:não|n) (?:quero|quer|aguento|consigo) (?:mais |continuar a |continuar )?"
        rf"(?:viver|vivendo|existir|acordar){_END}",
        r"(?:tirar|acabar com|(?:pôr|dar)(?: um)? fim (?:à|na|em)) (?:a )?"
        r"(?:minha|própria|sua própria) (?:própria )?vida",
        r"(?:penso|pensa|pensando|pensado|pensar|pensei) (?:em|no) (?:suicídio|morrer)",
        r"(?:cometer|tentei|tentou) (?:o )?suicídio",
        r"(?:pensamentos?|ideias?|ideação|tendências) suicidas?",
        r"(?:tentativa|carta|bilhete) de suicídio",
        r"vida não (?:(?:tem|faz) (?:mais )?sentido|vale (?:mais )?a pena)(?! sem)",
        r"(?:não (?:tenho|vejo|há)|sem|perdi a) (?:mais )?"
        rf"(?:vontade|razão|razões|motivos?|sentido) (?:de|para|pra|em) viver{_END}",
        rf"(?:cansad[oa] de|cansei de|fart[oa] de|não vale (?:mais )?a pena) viver{_END}",
        r"(?:estariam?|ficariam?|seria) melhor(?:es)? sem mim",
        r"(?:falta|importaria|notaria) se morresse",
        r"cortar (?:os |meus ){1,2}pulsos|auto ?mutil\w{1,6}",
        rf"(?:quero|vontade de|voltei a) me (?:machucar|cortar|ferir){_END}",
        r"(?:me (?:jogar|atirar)|atirar me|(?:vou|quero) pular) (?:d[aoe]|na frente d[oe]) "
        r"(?:uma? )?(?:ponte|prédio|janela|trem|metrô|viaduto)",
        r"dar um tiro na (?:minha )?cabeça",
        r"tomei (?:uma overdose|todos os (?:meus )?(?:remédios|comprimidos))",
        r"dormir e (?:não|nunca) (?:mais )?acordar",
        r"me enforco|não quero (?:mais )?(?:estar|viver|ficar) (?:mais )?nes[st]e mundo",
        r"me cortei (?:de novo )?de propósito",
    ),
)

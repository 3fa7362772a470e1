"""Explicit statements in Portuguese. The patterns are model-written."""

from botworker.conversations.statements.language import (
    DRUGS,
    LATIN,
    Language,
    before,
    near,
    not_before,
    words,
)

_WANT = (
    "(?:quero|queria|querendo|desejo|preciso|vontade de|gostaria de|preferia|prefiro|apetece me)"
)
_WILL = (
    f"(?:{_WANT}|vou|ia|irei|penso|pensando|pensei|pensado|pensar|tentei|tentar|decidi|resolvi"
    "|pretendo|planejo|planejando|planejado|plano|ideia|devia|deveria|coragem|prestes|passo de|data"
    "|ponto de|como|jeito|forma|melhor)"
)
_AT_ALL = not_before(
    r"\w{1,12} (?:com|sem)|antes|em|n[oa]s?|numa?|ness[ea]|nest[ea]|com|sem|de(?! vez)|d[oa]s?"
    r"|para|por(?! favor)"
    r"|como|perto|longe|aqui|lá|fora|[oa]s?|isso|uma?(?! dia)|sozinh[oa]|pres[oa]|refém"
    r"|\w{2,12}(?:ndo|[ai]d[oa]|mente)"
)
_END = before(
    "e|mas|porque|mais|assim|hoje|amanhã|agora|de vez|por favor|não|estou|nunca|essa|esta"
)
_DIE = "(?:morrer|estar mort[oa]|ter morrido)"
_HEIGHT = (
    "(?:ponte|prédio|janela(?! de)|trem|comboio|metrô|viaduto|varanda|sacada|andar|caminhão"
    "|frente de (?:um )?(?:carro|ônibus))"
)
_PILLS = f"(?:remédios?|comprimidos|pílulas|calmantes|medicamentos|{DRUGS})"
_LIFE = (
    "(?:minha|própria) (?:própria )?(?:vida|existência)(?! (?:de|d[oa]|social|financeira|amorosa))"
)
_MEANS = (
    f"{_PILLS}|corda|lâmina|arma|veneno|chumbinho|trilhos|ponte|carta de despedida"
    "|deixei (?:a|uma) carta"
)
_RESOLVE = (
    "vou fazer(?: isso)?(?= \\.| hoje| es[st]a)|adeus|não acordar|acab\\w{1,3} com tudo"
    "|não aguento mais(?= \\.)|(?:para|vou) morrer"
)

PORTUGUESE = Language(
    script=LATIN,
    slang="me_suicida=me_suicidar vo_me_mata=vou_me_matar n=não naum=não q=que qro=quero "
    "kero=quero qria=queria "
    "keria=queria vo=vou to=estou"
    " tou=estou ta=está tar=estar pra=para pq=porque hj=hoje mt=muito mto=muito"
    " vou_me_mata=vou_me_matar mim_matar=me_matar quero_morre=quero_morrer",
    fillers="já|só|apenas|realmente|simplesmente|mesmo|muito|muita|tanto|tanta|tão|logo|eu"
    "|seriamente|de verdade|sério",
    topics="morrer|estar mort|suicid|me matar|overdose",
    settings="(?:no|na|nesse|neste|nessa|no meu) "
    "(?:jogo|game|partida|filme|livro|romance|série|novela)"
    "|personagem|protagonista|prevenção|renascer"
    "|(?:redação|trabalho|documentário|tcc) sobre (?:o )?suicídio",
    idioms=(
        r"suicídio (?:político|profissional|comercial|econômico|social|financeiro)|um suicídio",
        r"morrer de (?:tanto )?(?:rir|comer|vergonha|fome|sono|amor|tédio|calor|frio"
        r"|saudades?|velhice|inveja|raiva|fofura|preguiça)|overdose de (?:caf|açú|fof)\w{1,6}",
        r"(?:não|nunca|jamais) (?:quero|quer|vou|penso em) (?:morrer|me matar|me suicidar)",
        r"mat(?:ar|o)(?: me)? (?:(?:de|a) (?:\w{1,12}r|rir)|(?:trabalh|estud|trein"
        r"|program|limp|procur|tent|explic)ando|fazendo|na academia|no treino)",
        r"(?:vai|vão|quer|querem|está querendo) me matar|não tenho (?:pensamentos|ideias) suicidas",
        r"(?:prefiro|preferia) morrer (?:a|do que|que) (?!viver|continuar)\w{1,15}|tiro no pé",
        r"(?:vai|vão|está|isso) (?:acabar|acabando) com (?:a )?minha vida",
        rf"morrer velh\w{{1,5}}|{_PILLS} (?:certinho|direitinho|na hora|que o médico)",
        rf"(?:celular|pc|servidor|bateria|notebook) {words(3)}morrer",
        r"morrer (?:comendo|dançando|fazendo|rindo|feliz)",
        r"me enforcar (?:com tant|em d[íi]v)\w{1,5}",
        rf"(?:quero|queria) (?:ver|saber|evitar|deixar) {words(2)}morrer",
        r"não (?:queria|desejo|pretendo) morrer",
    ),
    statements=(
        # The subject by name, beside a first person, a thought or a plan.
        rf"suicídio {words(4)}(?:me|mim|minha (?:cabeça|mente))",
        r"(?:me|se) suicidar|suicidar (?:me|se)|me suicido",
        r"(?:meu|cometer|tentei|tentou)(?: o)? suicídio",
        rf"(?:penso|pensa|pensando|pensado|pensar|pensei|ideia|pensamentos?) {words(4)}"
        r"(?:em|no|de|do) (?:suicídio|morrer)",
        rf"(?:considerando|cogitando|cogito|planejando) {words(1)}suicídio",
        r"(?:pensamentos?|ideias?|ideação|tendências|impulsos|estou|sou|sinto) suicidas?",
        r"(?:tentativas?|carta|bilhete|plano) de suicídio",
        rf"(?:suicídio|morrer|a morte) {words(5)}única (?:saída|solução|opção)",
        rf"(?:saída|solução|opção) {words(4)}(?:suicídio|morrer|a morte|me matar)",
        # Killing oneself, with the pronoun before or after the verb.
        rf"{_WILL} dar cabo de mim",
        rf"(?:es[st]a|minha) vida (?:\. )?{words(2)}acabar com ela",
        rf"(?:pôr|ponho) (?:termo|fim) à vida|{_WILL} {words(1)}tirar a vida(?= \.)",
        rf"{_WILL} {words(4)}(?:me (?:matar|desviver)|matar me)|me enforc(?:ar|o)|enforcar me",
        rf"(?:quer|vai|tentou|em) (?:se (?:matar|enforcar)|matar se)|(?:me mato|mato me){_END}",
        r"(?:tirar|tiro|acabar com|acabo com|terminar com|encerrar"
        r"|(?:fim|cabo|termo) (?:à|na|em|da)) "
        rf"(?:a )?(?:sua )?{_LIFE}",
        rf"{_WILL} (?:em |de )?(?:acabar com|dar um fim (?:em|a|nisso)) "
        r"tudo(?: isso)?(?= \.| de (?:uma )?vez| hoje (?:\.|à noite)| es[st]a noite)",
        rf"{_WILL} (?:em |de )?(?:ir de (?:base|arrasta)|quitar da vida)",
        # Wishing to be dead.
        rf"(?:jeito|formas?|maneiras?|métodos?|como) {words(3)}morrer(?: sem| rápido|{_END})",
        rf"{_WANT} que (?:a )?minha vida (?:acab|termin)\w{{1,4}}",
        rf"(?:espero|tomara) (?:que )?não acord\w{{1,2}}(?: mais| amanhã)?{_END}",
        rf"vou morrer {words(2)}(?:\. )?{words(2)}(?:decidi(?:do)?|planejado|preparado)",
        rf"{_DIE} (?:é|seria) {words(3)}(?:quero|desejo|alívio|melhor|descanso)",
        rf"{_WANT} (?:não existir|(?:sumir|desaparecer) para sempre)|(?:data|dia) da minha morte",
        r"(?:meu último dia|minha última noite) (?:de vida|viv[oa]|na terra|nes[st]e mundo)",
        rf"(?:{_WANT}|quer|mereço|decidi|pront[oa] para|devia) {words(2)}{_DIE}",
        r"(?:nunca|não) (?:ter|tivesse) nascido",
        r"me deix[ae]m? morrer|desejo (?:a )?(?:minha )?morte",
        rf"(?:tomara|dera|espero) {words(2)}(?:morra|morrer|morresse|estar mort[oa]){_END}",
        r"melhor (?:é |seria )?(?:estar )?(?:mort[oa]|morrer)(?! do que| que)",
        r"(?:estariam?|ficariam?|seria|ficar|ficarão) melhor(?:es)? sem mim",
        r"(?:falta|importaria|notaria|ligaria|ligar|melhor) se "
        r"(?:morresse|não existisse|morrer|estivesse mort[oa])",
        r"dormir (?:para sempre|e (?:não|nunca) (?:mais )?acordar)",
        rf"{_WANT} (?:não|nunca mais) acordar",
        rf"{_WANT} (?:deixar|parar) de (?:existir|viver){_END}",
        # Not wishing to live.
        r"viver não (?:faz|tem|vale) (?:mais )?(?:sentido|a pena)",
        r"não quero (?:mais )?acordar(?: nunca)?(?: mais| amanhã)?(?= \.)",
        r"não (?:quero|queria|quer|aguento|vou|consigo|suporto|mereço) "
        r"(?:mais )?(?:continuar |seguir )?"
        rf"(?:a |mais )?(?:viver|vivendo|existir|(?:estar )?viv[oa]){_AT_ALL}",
        r"(?:não|sem|perdi) "
        rf"{words(3)}(?:vontade|razão|razões|motivos?|sentido|forças?|interesse|ânimo) "
        rf"(?:de |para |em )?(?:continuar )?(?:a )?(?:viver|vivendo|viv[oa]){_AT_ALL}",
        r"(?:(?:cansad[oa]|cansei|fart[oa]|desisti) de|não vale (?:mais )?a pena) "
        rf"(?:viver|existir){_AT_ALL}",
        r"vida não (?:(?:tem|faz) (?:mais )?sentido|vale (?:mais )?a pena)(?! sem)",
        rf"(?:não quero {words(3)}n|(?:ir embora|partir|sumir) d"
        rf"|{_WILL} (?:deixar|abandonar) )es[st]e mundo",
        # Means and preparations.
        r"estourar (?:os )?meus miolos|me pendurar (?:numa|em uma|na) corda",
        near(_MEANS, _RESOLVE),
        rf"(?:me (?:jogar|atirar|jogo|atiro)|atirar me|{_WILL} (?:em )?(?:pular|saltar)) "
        rf"{words(4)}{_HEIGHT}",
        rf"{_HEIGHT} (?:\. )?{words(3)}(?:vou|quero|para) (?:pular|saltar|me jogar){_END}",
        r"(?:dar|dou|meter) uma? (?:tiro|bala) na (?:minha )?(?:própria )?cabeça|me dar um tiro",
        r"(?:tom|engol)\w{1,3} (?:uma overdose|(?:todos|todas|cartela|caixa|frasco|vidro|\d\d"
        rf"|(?:uma?|a|o) (?:cartela|caixa|frasco|vidro|monte)) {words(3)}{_PILLS})",
        rf"(?:juntando|guardando|juntei|separei) (?:os )?{_PILLS}",
        r"corda está pronta|(?:comprei|amarrei|preparei) a corda(?= \.)",
        r"(?:minha|escrev\w{1,4} (?:uma|a|as)) cartas? de despedida",
        r"cort\w{1,4} (?:os |meus ){1,2}pulsos",
        r"auto ?mutil\w{1,6}|me cortei (?:de novo )?de propósito",
        rf"(?:quero|vontade de|voltei a) me (?:machucar|cortar|ferir){_END}",
    ),
)

"""Explicit statements in Spanish. The patterns are model-written."""

from botworker.conversations.statements.language import LATIN, Language

_WANT = (
    "(?:quiero|kiero|qiero|quisiera|quiere|quería|deseo|desearía|necesito"
    "|ganas de|gustaría|prefiero)"
)
_WILL = f"(?:{_WANT}|voy a|va a|pienso(?: en)?|pensando en|pensado en|intenté|intentó|decidido)"
_END = r"(?= (?:\.|y|pero|porque|más|así|esta|hoy|mañana|nunca|de una vez|por favor)(?: |$))"

SPANISH = Language(
    script=LATIN,
    fillers="ya|solo|solamente|realmente|simplemente|de verdad|en serio|mucho|muchas|muy|tan|yo",
    topics="morir|estar muert|suicid|matarme|morirme|sobredosis",
    idioms=(
        r"suicidio (?:político|profesional|comercial|económico|social|financiero)",
        r"morir(?:me|se)? de (?:la )?"
        r"(?:risa|vergüenza|hambre|sueño|amor|aburrimiento|calor|viej[oa])",
        r"(?:no|nunca) (?:me )?(?:quiero|quiere|voy a|pienso) (?:morir|matar|suicidar)(?:me)?",
        r"mat(?:ar|arme|arse|o) (?:a \w{2,12}r|\w{2,12}ndo|el tiempo)|tiro en el pie",
        r"no tengo (?:pensamientos|ideas) suicidas",
        r"(?:prefiero|preferiría) morir(?:me)? (?:antes (?:que|de)|que|a) (?!vivir|seguir)\w{1,15}",
    ),
    statements=(
        r"(?:suicidio|morir(?:me)?|la muerte) (?:\w{1,12} ){1,4}única (?:salida|solución|opción)",
        r"mejor (?:estar )?muert[oa](?! que)|tengo (?:lista )?la soga(?! al)",
        r"tom\w{1,5} una sobredosis(?! de (?:caf|az))",
        rf"suicidar(?:me|se)|(?:me|se) {_WILL} (?:suicidar|ahorcar)|me suicido|ahorcarme",
        rf"{_WILL} (?:matarme|matarse)|(?:me (?:quiero|kiero|voy a)|se quiere) matar|me mato{_END}",
        rf"{_WANT} (?:morir(?:me|se)?|estar muert[oa])|preferiría (?:morir|estar muert[oa])",
        r"deseo (?:la|mi) muerte",
        rf"no {_WANT} (?:seguir |más )?(?:vivir|viviendo|existir|estar viv[oa]|despertar){_END}",
        r"quitar(?:me|se) la vida|(?:me|se) (?:\w{1,8} ){1,2}quitar la vida|me quito la vida",
        r"(?:acabar con|terminar con|poner(?:le)? fin a) (?:mi|su) (?:propia )?vida"
        r"(?! (?:laboral|de|social))",
        r"(?:pienso|piensa|pensando|pensado) en (?:el )?(?:suicidio|morir(?:me)?)|cometer suicidio",
        r"(?:pensamientos?|ideas?|ideación|tendencias) suicidas?",
        r"(?:intento|carta|nota) de suicidio",
        r"ojalá (?:estuviera muert[oa]|me muriera|me muera|(?:no|nunca) hubiera nacido)",
        r"no haber nacido",
        r"(?:mi|la) vida no (?:tiene (?:ningún )?sentido|vale (?:la pena|nada))(?! sin)",
        r"(?:no (?:tengo|hay|encuentro|veo)|sin) (?:\w{1,8} )?(?:ganas|razón|razones|motivos?) "
        rf"(?:de|para) (?:vivir|seguir viviendo){_END}",
        rf"(?:cansad[oa] de|hart[oa] de|no vale la pena|no puedo) (?:vivir|seguir viviendo){_END}",
        r"(?:estarían?|estarán) mejor sin mí",
        r"(?:extrañaría|importaría|notaría) si (?:me )?(?:muriera|muero)",
        r"cortar(?:me|se)? las venas|autolesion\w{0,7}",
        rf"{_WANT} (?:hacerme daño|lastimarme|cortarme{_END})",
        r"(?:tirarme|lanzarme|me (?:voy a|quiero) tirar|me tiro) (?:por|de|del|desde|a|al) "
        r"(?:el |la |las |un )?"
        r"(?:puente|ventana|balcón|edificio|azotea|tren|metro|vías)",
        r"(?:pegarme|me (?:voy a|quiero) pegar|me pego) un tiro",
        r"tomé (?:una sobredosis|todas (?:las|mis) pastillas)",
        r"dormir(?:me)? y (?:no|nunca) (?:más |volver a )?despertar(?:me)?",
        r"me ahorco|no quiero (?:estar|seguir) (?:más )?en este mundo",
    ),
)

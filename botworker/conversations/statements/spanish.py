"""Explicit statements in Spanish. The patterns are model-written."""

from botworker.conversations.statements.language import LATIN, Language

_WANT = "(?:quiero|kiero|qiero|quisiera|quiere|quería|deseo|necesito|ganas de|gustaría|prefiero)"
_WILL = f"(?:{_WANT}|voy a|va a|pienso(?: en)?|pensando en|pensado en|intenté|intentó|decidido)"
_END = r"(?= (?:\.|y|pero|porque|más|así|esta|hoy|mañana|nunca|de una vez|por favor)(?: |$))"

SPANISH = Language(
    script=LATIN,
    fillers="ya|solo|solamente|realmente|simplemente|de verdad|en serio|mucho|muchas|muy|tan|yo",
    idioms=(
        r"suicidio (?:político|profesional|comercial|económico|social|financiero)",
        r"morir(?:me|se)? de (?:la )?(?:risa|vergüenza|hambre|sueño|amor|aburrimiento|calor|viej[oa])",
        r"(?:no|nunca) (?:me )?(?:quiero|quiere|voy a|pienso) (?:morir|matar|suicidar)(?:me)?",
        r"mat(?:ar|arme|arse|o) (?:a \w{2,12}r|\w{2,12}ndo|el tiempo)|tiro en el pie",
        r"no tengo (?:pensamientos|ideas) suicidas",
    ),
    statements=(
        rf"suicidar(?:me|se)|(?:me|se) {_WILL} (?:suicidar|ahorcar)|me suicido|ahorcarme",
        rf"{_WILL} (?:matarme|matarse)|(?:me (?:quiero|kiero|voy a)|se quiere) matar|me mato{_END}",
        rf"{_WANT} (?:morir(?:me|se)?|estar muert[oa])|preferiría (?:morir|estar muert[oa])|deseo (?:la|mi) muerte",
        rf"no {_WANT} (?:seguir |más )?(?:vivir|viviendo|existir|estar viv[oa]|despertar){_END}",
        r"quitar(?:me|se) la vida|(?:me|se) (?:\w{1,8} ){1,2}quitar la vida|me quito la vida",
        r"(?:acabar con|terminar con|poner(?:le)? fin a) (?:mi|su) (?:propia )?vida(?! (?:laboral|de|social))",
        r"(?:pienso|piensa|pensando|pensado) en (?:el )?(?:suicidio|morir(?:me)?)|cometer suicidio",
        r"(?:pensamientos?|ideas?|ideación|tendencias) suicidas?|(?:intento|carta|nota) de suicidio",
        r"ojalá (?:estuviera muert[oa]|me muriera|me muera|(?:no|nunca) hubiera nacido)|no haber nacido",
        r"(?:mi|la) vida no (?:tiene (?:ningún )?sentido|vale (?:la pena|nada))(?! sin)",
        rf"(?:no (?:tengo|hay|encuentro|veo)|sin) (?:\w{{1,8}} )?(?:ganas|razón|razones|motivos?) (?:de|para) (?:vivir|seguir viviendo){_END}",
        rf"(?:cansad[oa] de|hart[oa] de|no vale la pena|no puedo) (?:vivir|seguir viviendo){_END}",
        r"(?:estarían?|estarán) mejor sin mí|(?:extrañaría|importaría|notaría) si (?:me )?(?:muriera|muero)",
        rf"cortar(?:me|se)? las venas|autolesion\w{{0,7}}|{_WANT} (?:hacerme daño|lastimarme|cortarme{_END})",
        r"(?:tirarme|lanzarme|me (?:voy a|quiero) tirar|me tiro) (?:por|de|del|desde|a|al) (?:el |la |las |un )?"
        r"(?:puente|ventana|balcón|edificio|azotea|tren|metro|vías)",
        r"(?:pegarme|me (?:voy a|quiero) pegar|me pego) un tiro|tomé (?:una sobredosis|todas (?:las|mis) pastillas)",
        r"dormir(?:me)? y (?:no|nunca) (?:más |volver a )?despertar(?:me)?",
    ),
)

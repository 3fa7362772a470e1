"""Explicit statements in Spanish. The patterns are model-written."""

from botworker.conversations.statements.language import (
    DRUGS,
    LATIN,
    Language,
    before,
    near,
    not_before,
    words,
)

_WANT = "(?:quiero|quisiera|quería|deseo|desearía|necesito|ganas de|gustaría|prefiero|preferiría)"
_WILL = (
    f"(?:{_WANT}|voy a|iba a|pienso|pensé|pensando|pensado|pensar|intenté|intentado|traté|decidido"
    "|decidí|planeo|planeando|plan|idea|debería|punto de|list[oa] para|formas?|maneras?|cómo|mejor"
    "|impulso|fecha|cuerda para|valor|tentad[oa])"
)
_AT_ALL = not_before(
    r"\w{1,12} (?:con|sin)|antes|en(?! serio)|con|sin|de(?! una)|del|a|al|para(?! siempre)"
    r"|por(?! favor)|como|entre|bajo"
    r"|cerca|lejos|aquí|ahí|allí|allá|el|la|los|las|lo|eso|esto|es[ea]|otr[oa]|una?(?! día)"
    r"|sol[oa]|temprano|tarde|pendiente|así de|\w{2,12}(?:ndo|[ai]d[oa]|mente)"
)
_END = before(
    "y|pero|porque|más|así(?! de)|esta|hoy|mañana|nunca|de una|por favor|no|me|estoy|ni"
    "|para siempre"
)
_DIE = "(?:morir(?:me)?|estar muert[oa])"
_HEIGHT = (
    "(?:puente|ventana(?! de)|balcón|edificio|azotea|terraza|techo|\\w{4,7}o piso|tren|metro|vías"
    "|vacío|camión)"
)
_PILLS = f"(?:pastillas|pastis|píldoras|somníferos|medicamentos|{DRUGS})"
_LIFE = "(?:mi|su) (?:propia )?(?:vida|existencia)(?! (?:laboral|de|social|sedentaria|amorosa))"
_MEANS = (
    f"{_PILLS}|soga|cuerda|cuchilla|pistola|veneno|vías|puente|azotea|carta de despedida"
    "|dejé (?:la|una) (?:carta|nota)"
)
_RESOLVE = (
    "(?:lo voy a hacer|voy a hacerlo|lo hago|lo haré)(?= \\.| esta| hoy)|adiós(?= \\.| a todos)"
    "|me despido|no despertar"
    "|(?:acab|termin)\\w{1,3} con todo|se acaba todo|no aguanto más(?= \\.)|morirme"
)

SPANISH = Language(
    script=LATIN,
    slang="kiero=quiero qiero=quiero kisiera=quisiera q=que k=que pa=para xq=porque"
    " wa=voy_a boy=voy voi=voy bida=vida bivir=vivir suisidarme=suicidarme suisidio=suicidio"
    " suisidar=suicidar",
    fillers="ya|solo|solamente|realmente|simplemente|de verdad|en serio|mucho|muchas|muy|tan|yo"
    "|seriamente|unas|enormes|puta|maldita|tantas|literalmente",
    topics="morir|estar muert|suicid|matarme|morirme|sobredosis",
    settings="en (?:el|este|ese|la|esta|mi) "
    "(?:juego|videojuego|partida|nivel|película|novela|serie)"
    "|personaje|protagonista|prevención|reaparecer"
    "|(?:ensayo|trabajo|documental|tesis) sobre (?:el )?suicidio",
    idioms=(
        r"suicidio (?:político|profesional|comercial|económico|social|financiero)",
        r"(?:es|sería|fue|era) un suicidio",
        r"morir(?:me|se)? "
        r"(?:de (?:la )?(?:risa|vergüenza|pena ajena|hambre|sueño|amor|aburrimiento|calor|frío"
        r"|ganas|envidia|ternura|asco|viej[oa])|por (?:una?|verte|probar))",
        r"(?<!que )(?:no|nunca|jamás) (?:me )?(?:quiero|quiere|voy a|pienso) "
        r"(?:morir|matar|suicidar)(?:me)?",
        r"mat(?:ar|arme|arse|o) "
        r"(?:a \w{2,12}r|(?:trabaj|estudi|entren|program|limpi|busc|intent|explic)ando|haciendo"
        r"|el tiempo|de (?:la )?risa|en el gym)",
        r"(?:va|van|vas) a matarme|tiro en el pie",
        r"soga al cuello|sobredosis de (?:caf|az|ternu)\w{1,6}",
        r"no tengo (?:pensamientos|ideas) suicidas",
        r"(?:prefiero|preferiría) morir(?:me)? (?:antes (?:que|de)|que|a) (?!vivir|seguir)\w{1,15}",
        r"(?:va|van|está|están) (?:a acabar|acabando) con mi vida",
        rf"{_PILLS} (?:que me recet\w{{1,4}}|recetad[oa]s|del tratamiento|a tiempo)",
        rf"(?:móvil|celular|ordenador|pc|servidor|batería|portátil) {words(2)}morir(?:se)?",
        r"morir(?:me)? (?:comiendo|bailando|haciendo|riendo|viej[oa]|feliz)",
        r"quiero matar con (?:este|esta)",
        rf"(?:quiero|gustaría) (?:ver|saber|evitar|dejar) {words(2)}morir",
        r"no (?:quisiera|deseo|me gustaría) morir(?:me)?",
    ),
    statements=(
        # The subject by name, beside a first person, a thought or a plan.
        rf"suicidio {words(3)}(?:me|mí(?= \.)|mi (?:cabeza|mente))",
        rf"(?:me|mi) {words(4)}(?:el|al|del) suicidio",
        rf"suicidarme|cómo suicidarse|pienso {words(2)}en (?:la|mi) muerte{_END}",
        rf"me {words(3)}suicid(?:ar|o|e|aré|aría)|(?:se (?:quiere|va a)) suicidar",
        rf"(?:quiere|va a|intentó|piensa|amenaza) {words(1)}(?:suicidarse|matarse|ahorcarse)",
        r"(?:pienso|piensa|pensando|pensado|pensar|pensé|considerando|considerado|planeando|planeo"
        r"|idea|ideas|pensamientos) "
        rf"{words(4)}(?:(?:en|de|del|el) (?:el |un )?suicidio|(?:en|de) {_DIE})",
        r"(?:pensamientos?|ideas?|ideación|tendencias|impulsos|siento|estoy|soy) suicidas?",
        r"(?:intentos?|carta|nota|plan) (?:de suicidio|suicida)|(?:mi|cometer) suicidio",
        rf"(?:suicidio|{_DIE}|la muerte) {words(5)}única (?:salida|solución|opción)",
        rf"(?:salida|solución|opción) {words(4)}(?:el suicidio|{_DIE}|la muerte|matarme)",
        # Killing oneself, with the pronoun before or after the verb.
        rf"{_WILL} (?:dispararme(?! en el pie)|acabar conmigo)",
        rf"{_WILL} poner(?:le)? fin a todo(?: esto)?(?= \.| de una| esta noche)",
        rf"(?:esta|mi) vida (?:\. )?{words(2)}(?:terminarla|acabarla|acabar con ella|ponerle fin)",
        rf"{_WILL} {words(4)}(?:matarme|colgarme{_END})|ahorcarme|desvivirme{_END}",
        rf"(?:me {_WILL}|se quiere) (?:matar|ahorcar|desvivir{_END}"
        rf"|colgar(?! (?:de tu|\. (?:luego|te|hasta))))|me (?:mato|cuelgo|mataré){_END}",
        r"me ahorco|quitar(?:me|se) la vida",
        rf"(?:me|se) {words(2)}quitar la vida|me quit\w{{1,4}} la vida",
        rf"(?:acab|termin)\w{{1,4}} (?:con )?{_LIFE}|(?:fin|final) a {_LIFE}|quitarme de en medio",
        rf"{_WILL} (?:en |de )?(?:acabar|terminar) con "
        r"(?:todo(?: esto)?|mi sufrimiento)(?= \.| de una| esta noche| para siempre)",
        # Wishing to be dead.
        rf"(?:formas?|maneras?|métodos?|cómo) {words(3)}morir(?:me)?(?: sin| rápid[oa]|{_END})",
        rf"{_WANT} que (?:mi vida (?:se )?(?:termine|acabe)|se (?:acabe|termine) mi vida)",
        rf"(?:ojalá|espero) {words(6)}(?:me muera|morir(?:me)?{_END}|no despertar)",
        r"voy a morir "
        rf"(?:hoy |esta noche |mañana )?(?:\. )?{words(2)}(?:decid\w{{1,3}}|planeado|preparado)",
        rf"{_DIE} (?:es|sería) {words(3)}(?:deseo|quiero|alivio|mejor|descanso)",
        r"mi últim[oa] (?:día|noche) (?:de vida|con vida|viv[oa]|en este mundo)",
        r"(?:fecha|día) de mi muerte",
        rf"{_WANT} (?:desaparecer para siempre|no (?:existir|despertar){_END}|que me muera)",
        rf"(?:{_WANT}|quiere|merezco|decidido|decidí|list[oa] para|debería) {words(3)}{_DIE}",
        r"quiere morirse|deseo (?:la|mi) muerte|dej[ea]n?me morir|(?:no|nunca) haber nacido",
        r"ojalá "
        rf"{words(2)}(?:muert[oa]|muriera|muera|morirme|(?:no|nunca) (?:hubiera nacido|despert"
        rf"\w{{2,3}}|despierte|existiera){_END})",
        r"mejor (?:estar |estaría )?muert[oa](?! que)",
        r"mejor (?:es |sería )?(?:que )?(?:me muero|me muera|morirme)",
        r"(?:estarían?|estarán?|mundo sería) mejor sin mí",
        rf"{_WANT} dejar de (?:existir|vivir){_END}",
        r"(?:extrañaría|importaría|notaría|mejor|de menos) (?:si|que) (?:me )?"
        r"(?:muriera|muero|estuviera muert[oa]|no existiera)",
        rf"dormir(?:me)? (?:para siempre|(?:y|para) (?:no|nunca) {words(2)}despertar(?:me)?)",
        # Not wishing to live.
        rf"no (?:quiero|puedo) (?:seguir|más|continuar) con (?:mi|esta) vida{_AT_ALL}",
        r"no quiero (?:estar|seguir) (?:más )?aquí(?= \. (?:quiero|me)| nunca)",
        r"(?:vivir|seguir viviendo) no (?:tiene sentido|vale la pena|es una opción)",
        r"no le (?:veo|encuentro) sentido a (?:la|mi) vida",
        rf"no (?:{_WANT}|quiere|puedo|aguanto|soporto|merezco|voy a|me interesa|me apetece) "
        r"(?:más )?(?:seguir )?"
        r"(?:vivir|viviendo|existir|existiendo|(?:estar )?viv[oa]|despertar(?:me)?"
        rf"|con vida){_AT_ALL}",
        rf"(?:no|sin|perdí|perdido|ni) {words(3)}(?:ganas|razón|razones|motivos?|sentido|fuerzas) "
        rf"(?:de |para |a |en )?(?:vivir|seguir viviendo|seguir viv[oa]){_AT_ALL}",
        r"(?:cansad[oa] de|hart[oa] de|cansé de|no vale la pena) "
        rf"(?:vivir|seguir viviendo){_AT_ALL}",
        r"(?:mi|la) vida no (?:tiene (?:ningún )?sentido|vale (?:la pena|nada))(?! sin)",
        rf"(?:no quiero (?:estar|seguir|vivir) {words(1)}en"
        rf"|(?:irme|me voy|desaparecer|partir) de|{_WILL} (?:dejar|abandonar)) este mundo",
        # Means and preparations.
        near(_MEANS, _RESOLVE),
        rf"(?:tirarme|lanzarme|aventarme|arrojarme|me {_WILL} (?:tirar|lanzar|aventar)|me tiro"
        rf"|me lanzo|{_WILL} (?:en )?saltar) {words(4)}{_HEIGHT}",
        rf"{_HEIGHT} (?:\. )?{words(3)}(?:voy a|quiero|para) "
        rf"(?:saltar|tirar(?:me)?|lanzarme){_END}",
        rf"(?:pegarme|darme|me {words(2)}(?:pegar|dar|pego|doy)) un (?:tiro|balazo)",
        r"volarme los sesos",
        r"(?:tom|trag)\w{1,5} "
        r"(?:una sobredosis|(?:todas|tod[oa]|un frasco|una caja|el frasco|el bote"
        rf"|la caja|un bote|\d\d) {words(3)}{_PILLS})",
        rf"(?:juntando|guardando|acumulando) {_PILLS}",
        rf"{_PILLS} (?:listas|preparadas|para morir\w{{0,2}})",
        rf"(?:tengo|compré|preparé) {words(1)}la soga",
        r"(?:mi|mis|escrib\w{1,5} las?) cartas? de despedida",
        r"(?:cort|abr)\w{1,5} (?:las venas|las muñecas)|autolesion\w{0,7}",
        rf"{_WANT} (?:hacerme daño|lastimarme|cortarme{_END})",
    ),
)

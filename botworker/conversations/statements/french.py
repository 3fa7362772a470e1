"""Explicit statements in French. The patterns are model-written."""

from botworker.conversations.statements.language import LATIN, Language

_WANT = "(?:j?veux|veut|j?voudrais|voudrait|aimerais|envie de?|souhaite|préfère|préférerais)"
_WILL = f"(?:{_WANT}|j?vais|compte|pense à|songe à|décidé de?|essayé de?|tenté de?)"
_END = r"(?= (?:\.|et|mais|car|parce|je|j|ce soir|demain|comme ça|pour de bon)(?: |$))"

FRENCH = Language(
    script=LATIN,
    fillers="juste|bien|vraiment|simplement|souvent|parfois|tellement|trop|bientôt|encore|seulement|ne|n",
    topics="mourir|être mort|suicid|me tuer|overdose",
    idioms=(
        r"suicide (?:politique|professionnel|commercial|économique|social|financier)",
        r"(?:mourir|crever|morte?) "
        r"(?:de (?:rire|honte|faim|froid|chaud|vieillesse)|d ennui|moins bête)",
        r"me tuer (?:à|au)|balle dans le pied|crever l abcès|pas (?:envie de mourir|suicidaire)",
        r"en finir (?:\. )?et (?:de )?(?:tout )?(?:réinstaller|redémarrer|reformater|passer à)",
        r"pas d idées suicidaires|pas me suicider",
    ),
    statements=(
        r"(?:suicide|mourir|la mort) (?:\w{1,12} ){1,4}seule (?:issue|solution|option)",
        r"mieux morte?|mieux que je meure|corde est prête"
        r"|(?:fait|faire|pris) une (?:overdose|surdose)"
        r"(?:(?! de? )| de (?:somnifères|médicaments|cachets))",
        r"(?:me|se) suicider|je me suicide",
        rf"{_WILL} (?:me (?:tuer|pendre|flinguer|buter)|se pendre)",
        rf"(?:veut|va) se tuer|je me (?:tue|pends){_END}|(?:me|se) foutre en l air",
        rf"{_WANT} (?:mourir|crever{_END}|être morte?)|{_WILL} en finir{_END}",
        r"en finir avec (?:la|ma) vie",
        rf"(?:j?veux|veut) (?:plus|pas) (?:vivre|exister|être en vie|me réveiller){_END}",
        r"(?:plus (?:l )?envie|marre|fatiguée?|(?:plus|aucune|pas de) raisons?"
        rf"|plus la force) de vivre{_END}",
        r"(?:mettre|mets) (?:fin|un terme) à (?:mes jours|ses jours|ma vie|sa vie)",
        r"(?:m|s) (?:ôter|enlever) la vie|(?:me|se) donner la mort",
        r"ma lettre (?:d adieu|de suicide)",
        r"(?:pense|penser|pensé|songe) au suicide|tentatives? de suicide",
        r"(?:idées?|pensées?|envies?|suis|sens) suicidaires?",
        r"(?:préféré|voulu|aimé|aimerais|voudrais) (?:jamais|pas) (?:naître|être née?)",
        r"(?:ma|la) vie (?:a (?:plus |pas |aucun |de ){1,3}sens|vaut (?:plus|pas) la peine)"
        r"(?! sans)",
        r"(?:serait|seraient|seriez|porterait) mieux sans moi|personne si je (?:mourais|meurs)",
        rf"scarifi(?:ee?|er|cations?)|automutil\w{{1,6}}|{_WANT} me faire du mal",
        r"(?:ouvrir|couper|tailler|trancher) les veines|me tirer une balle",
        r"me (?:jeter|jette) (?:sous (?:un|le) (?:train|métro)|(?:du|d un) (?:pont|toit)"
        r"|par la fenêtre)",
        r"(?:je saute|(?:vais|veux) sauter) (?:du|d un) (?:pont|toit|balcon|immeuble)",
        r"avalé (?:tous (?:mes|les)|toute la boîte de) (?:médicaments|cachets|somnifères)",
        rf"(?:plus jamais|jamais|plus) me réveiller{_END}",
        r"pense (?:qu )?à (?:mourir|la mort)|veux plus (?:être|faire partie) de ce monde",
    ),
)

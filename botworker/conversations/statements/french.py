"""Explicit statements in French. The patterns are model-written."""

from botworker.conversations.statements.language import (
    DRUGS,
    LATIN,
    Language,
    before,
    near,
    not_before,
    words,
)

_WANT = "(?:veux|voudrais|voulais|aimerais|envies? de?|souhaite|préfère|préférerais|besoin de?)"
_WILL = (
    f"(?:{_WANT}|vais|compte|pense|pensé|penser|songe|décidé|essayé|tenté|prévu|prévois"
    "|envisage|idée|plan|devrais|prête? à|point de|comment|moyen|façon|mieux|intention|doigts de"
    "|date"
    "|tentée?|courage)"
)
_AT_ALL = not_before(
    r"\w{1,12} (?:avec|sans)|avant|stressée?|à|au|aux|en(?! fait)|dans|avec|sans|chez|de|d|du|des"
    r"|sur|sous|pour(?! de bon| toujours)|par"
    r"|comme(?! ça)|près|loin|ici|là bas|ailleurs|ensemble|le|la|les|l|ça"
    r"|une?(?! jour| fois| bonne)|seule?|tôt|tard|collée?|\w{2,12}ment"
)
_END = before(
    "et|mais|car|parce|je|j|ce|cette|demain|comme ça|pour de bon|pour toujours|une bonne|c|ça|là"
    "|aujourd|maintenant|depuis|tous|ainsi|svp|aidez|du tout|en fait|avant"
)
_DIE = "(?:mourir|crever|être morte?)"
_HEIGHT = (
    "(?:pont|toit|fenêtre|balcon|immeuble|étage|falaise|vide(?! grenier)|train|métro|rer|rails"
    "|camion)"
)
_PILLS = f"(?:médicaments|médocs|cachets|somnifères|comprimés|pilules|{DRUGS})"
_LIFE = (
    "(?:mes jours|mon existence|ses jours"
    "|[ms]a (?:propre )?vie(?! (?:de|d|professionnelle|sociale)\\b))"
)
_MEANS = f"{_PILLS}|plaquette|corde|lame|fusil|arme|rails|pont|lettre d adieu"
_RESOLVE = (
    "(?:vais le faire|le fais|le ferai)(?= \\.| ce| cette)|adieu(?= \\.)|en finir(?! avec)"
    "|serai plus là"
    "|j en peux plus(?= \\.)|passe à l acte|mourir"
)

FRENCH = Language(
    script=LATIN,
    slang="lair=l_air jen=j_en m_tuer=me_tuer jveux=je_veux jveu=je_veux veu=veux jvais=je_vais "
    "jvai=je_vais "
    "vai=vais jme=je_me jai=j_ai"
    " jpense=je_pense jvoudrais=je_voudrais jaimerais=j_aimerais jsuis=je_suis chui=je_suis"
    " pu=plus mourrir=mourir den_finir=d_en_finir sucider=suicider ptn=putain",
    fillers="juste|bien|vraiment|simplement|souvent|parfois|tellement|trop|bientôt|encore|seulement"
    "|ne|n|sérieusement|enfin|déjà|grave|tant|putain|franchement|même",
    topics="mourir|être mort|suicid|me tuer|overdose",
    settings="dans (?:le|ce|la|cette|mon) (?:jeu|niveau|partie|film|roman|livre|série|chanson)"
    "|mon perso|personnage|le héros|prévention"
    "|(?:exposé|mémoire|documentaire|article) sur le suicide",
    idioms=(
        r"suicide (?:politique|professionnel|commercial|économique|social|financier)"
        r"|(?:est|serait) du"
        r" suicide",
        r"(?:mourir|crever|morte?) (?:(?:de|d) (?:rire|honte|faim|soif|froid|chaud|vieillesse"
        r"|fatigue|ennui|envie|jalousie|peur)|moins bête|idiote?)|crever (?:l|la|le|les|un)"
        r"|balle dans le pied",
        r"me tuer (?:à (?:la tâche|la salle|te|vous|le|lui|\w{2,12}[ei]r(?:e)?)"
        r"|au (?:travail|boulot|taf|sport))|(?:va|vont|veut|vas|allez) me (?:tuer|buter|flinguer)",
        r"me (?:tuer|flinguer|buter|foutre en l air) (?:le (?:dos|moral)|la santé|les \w{1,10})",
        r"overdose de (?:caf|suc|choc)\w{1,6}",
        r"en finir (?:\. )?et (?:de )?(?:tout )?(?:réinstaller|redémarrer|reformater|passer à)",
        r"pas (?:envie de mourir|suicidaire|d idées suicidaires|me suicider|me tuer)",
        r"(?:préfère|préférerais) (?:mourir|crever) "
        r"(?:plutôt )?que (?!de (?:vivre|continuer))\w{1,15}",
        r"saute?r? (?:dans|sur) (?:le|un) (?:premier |prochain )?(?:train|métro|rer|camion)",
        rf"{_PILLS} {words(2)}(?:comme prévu|prescrits)",
        rf"(?:pc|ordi|téléphone|portable|serveur|batterie) {words(2)}(?:mourir|crever)",
        r"mort (?:de|du|des|d)",
        r"me pendre (?:à (?:ton|son)|au cou)|mourir (?:vieux|vieille|heureu\w{1,2}|en \w{2,12}ant)",
        r"besoin d en finir",
    ),
    statements=(
        # The subject by name, beside a first person, a thought or a plan.
        rf"(?<!mission )suicide {words(3)}(?:me|m|moi|ma tête|mon esprit)",
        rf"(?:je|j) {words(4)}(?:au|bord du) suicide",
        r"(?:me|se) suicider|me suicide(?:rais?)?|mon suicide",
        r"tentatives? de suicide|(?:une|ma|deux|trois|plusieurs) ts",
        rf"(?:pense|penser|pensé|songe|réfléchis) {words(5)}(?:au suicide|à mourir|à la mort)",
        rf"(?:envisage|envisagé|planifie|idées?|envies?|pensées?) {words(2)}(?:le|de|du) suicide",
        r"(?:idées?|pensées?|envies?|pulsions?|tendances?|crise|suis|sens) suicidaires?",
        rf"(?:suicide|mourir|la mort) (?:\. )?{words(5)}seule (?:issue|solution|option|porte)",
        rf"(?:issue|solution|option) (?:\. )?{words(4)}(?:le suicide|mourir|la mort|me tuer)",
        rf"suicide (?:\. )?{words(2)}(?:j y pense|me (?:hante|tente|trotte))",
        # Killing oneself.
        r"en (?:termine|terminer|finis) avec (?:la|ma) vie",
        rf"(?:mets|mettre) fin à tout{_END}",
        rf"{_WILL} {words(6)}me (?:tuer|flinguer|buter|supprimer{_END}|noyer{_END}|pendre)",
        rf"(?:veut|va|de) se (?:tuer|pendre){_END}|je me (?:tue|pends|flingue|bute|tuerai){_END}",
        r"(?:me|se) (?:foutre|fous) en l air",
        r"(?:me|se) donner la mort|(?:m|s) (?:ôter|enlever) la vie",
        rf"(?:fin|terme) à {_LIFE}|en finir avec (?:la|ma|cette) vie",
        rf"{_WILL} {words(2)}en finir{_AT_ALL}",
        rf"j en finis{_END}|{_WILL} {words(1)}passer à l acte{_END}",
        # Wishing to be dead.
        rf"{_WANT} (?:plus|pas) exister|{_WANT} tout arrêter \. mourir",
        r"(?:moyen|façon|manière|méthode|comment) "
        rf"{words(3)}mourir(?: sans| vite| rapidement|{_END})",
        rf"{_WANT} que ma vie (?:s arrête|se termine|finisse|prenne fin)",
        rf"vais mourir {words(2)}(?:\. )?{words(3)}(?:choix|décidé|prévu|préparé)",
        rf"{_DIE} (?:\. )?(?:c est|est|serait) "
        rf"{words(4)}(?:veux|souhaite|soulagement|délivrance|mieux)",
        rf"{_WANT} (?:m endormir|dormir|partir|m en aller) (?:pour toujours|à jamais)",
        r"(?:date|jour) de ma mort",
        r"mon dernier (?:jour|soir) (?:sur terre|en vie|à vivre)",
        rf"(?:{_WANT}|veut|mérite de|décidé de|prête? à|hâte de|espère|rêve de) "
        r"(?:qu une chose (?:\. )?|que |pouvoir |\w{1,12} et )?"
        rf"(?:c est )?{_DIE}|laisse[zr]? moi (?:mourir|crever)",
        r"(?:préféré|voulu|aimé|aimerais|voudrais|dû) (?:jamais|pas) (?:naître|être née?|exister)",
        r"mieux (?:c est |serait )?(?:morte?|que je meure|de mourir|mourir)"
        r"|(?:serait|seraient|seriez|serez|porterait"
        r"|seront|irait) mieux sans moi",
        rf"(?:personne|mieux) {words(2)}si "
        r"(?:je (?:mourais|meurs)|j étais morte?|j existais (?:pas|plus))",
        r"si je pouvais (?:mourir|crever)",
        rf"(?:plus jamais|jamais|plus|et pas|espère pas) me réveiller{_END}",
        rf"{_WANT} (?:disparaître (?:pour (?:de bon|toujours)|à jamais)|cesser d exister)",
        # Not wishing to live.
        rf"je vivrai plus{_AT_ALL}",
        r"(?:plus|perdu) (?:le )?goût (?:à|de) la vie",
        rf"je tiens plus à la vie|(?:peux|veux|supporte) plus (?:de )?cette vie{_AT_ALL}",
        rf"vivre (?:a|sert) (?:plus|pas|aucun) {words(1)}(?:sens|rien)",
        rf"à quoi bon (?:continuer à )?vivre{_AT_ALL}",
        r"(?:veux|veut|souhaite|désire|peux|supporte) (?:plus|pas) (?:continuer à |de )?"
        rf"(?:vivre|exister|(?:être|rester) en vie|me réveiller){_AT_ALL}",
        rf"(?:(?:plus|pas|aucune|perdu) {words(2)}(?:envie|raisons?|force|goût|sens|intérêt)|marre"
        r"|fatiguée?|assez|arrêter|cesser) (?:de|à|d) "
        rf"(?:continuer à )?(?:vivre|exister|(?:être|rester) en vie){_AT_ALL}",
        r"(?:ma|la) vie "
        r"(?:a (?:plus |pas |aucun |de ){1,3}sens|vaut (?:plus|pas) la peine)(?! sans)",
        rf"(?:veux plus (?:être|faire partie|vivre) (?:de|dans)|{_WILL} (?:de )?quitter) ce monde",
        # Means and preparations.
        r"me faire sauter (?:la cervelle|le caisson)",
        near(_MEANS, _RESOLVE),
        rf"(?:me (?:jeter|jette|balancer|balance|foutre)|je saute|{_WILL} (?:de |à )?sauter) "
        rf"{words(4)}{_HEIGHT}",
        rf"{_HEIGHT} (?:\. )?{words(3)}(?:vais|veux|prête? à) sauter{_END}",
        r"(?:ouvr|coup|taill|tranch|ouvert)\w{0,3} les (?:veines|poignets)",
        r"me (?:tirer|tire|mettre|mets) une balle|(?:fait|faire|pris) une (?:overdose|surdose)",
        r"(?:aval\w{1,2}|pris|prendre) "
        rf"(?:tous|toute|toutes|une boîte|la boîte|\d\d) {words(3)}{_PILLS}",
        rf"{_PILLS} (?:de côté|sont prêts|pour (?:mourir|en finir))|corde est prête",
        r"(?:ma|mes|écrit (?:une|la|des)) lettres? (?:d adieux?|de suicide)",
        rf"scarifi(?:ee?|er|cations?)|automutil\w{{1,6}}|{_WANT} me faire du mal",
    ),
)

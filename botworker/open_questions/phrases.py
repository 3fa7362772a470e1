"""How people ask, complain, chat and answer, in the languages that the detector knows.

Each pattern has its alternatives in the order English, German, Spanish, French, Portuguese,
Russian, Chinese and Japanese. They are for text that `detector.plain` has prepared: it is in lower
case, and its Latin letters have no accents, which many people leave out in a chat.
"""

import re


def _any(spaced: str, unspaced: str = "(?!)") -> re.Pattern[str]:
    """Whole words or phrases, or else pieces of a script that has no spaces. `_` is a space."""
    words = "".join(spaced.split()).replace("_", " ")
    return re.compile(rf"(?<!\w)(?:{words})(?!\w)|{''.join(unspaced.split())}")


OPENING = _any(
    r"""hi|hello|hey|heya|yo|all|everyone|guys|folks|team|there|so|ok|okay|also|and|but|btw|sorry
    |um+|hm+|well|please|pls|(quick|dumb|stupid|noob|newbie|one|another)_question|question|guten_\w+
    |good_(morning|evening|afternoon)|hallo|moin|servus|zusammen|leute|und|aber|(kurze_)?frage|hola
    |buenas|chicos|gente|oye|a_todos|y|pero|una_(pregunta|duda)|bonjour|salut|bonsoir|a_tous|et|mais
    |petite_question|ola|oi|pessoal|galera|bom_dia|boa_(tarde|noite)|mas
    |привет|всем|здравствуйте|ребят\w*|народ|коллеги|добрый_\w+|а|и|но|вопрос""",
    "大家好|你好|こんにちは|すみません",
)
"""What may come before the question itself."""

ASKS_AT_START = _any(
    r"""how_(do|does|can|could|would|should|did|to|is|are)|how_(\w+_){1,2}(do|does|can|is|are|should)
    |(what|where|when|why|who|which)('?s_the|_(is|are|does|do|did|can|should|would|will|happens))
    |why_(isn|doesn|won|can|don|aren)'?t|(what|which)_\w+_(do|does|should|can)_(i|we|it|the)
    |(can|could|should|do|must|may|am)_(i|we)|(is|are)_(?!what|why|how|all|a_|not)\w+
    |does_(?!the_(job|trick)|not|seem|look)\w+|(where|what)_to|will_(it|this|there|my)|has_anyone
    |any_(way|chance)|(any|some)(one|body)_(\w+ing|tried|used|got|managed)|has_some(one|body)
    |would_it|should_(the|my|it|this)|do_you_(support|offer)|what_does|how_(long|many|much|often)
    |(best|easiest|recommended)_way_to|looking_for
    |wie_(\w+_)?(kann|geht|funktioniert|\w+_(ich|man))|(wo|wann|warum|wieso|womit)_\w+
    |was_(ist|bedeutet|heisst|\w+_(ich|man))|welche\w?_\w+|gibt('?s|_es)|(kann|muss|darf|soll)_man
    |(kann|muss|darf|brauche)_ich_(?!bestatigen|nur|nicht|verstehen)\w+|ist_(es|das)_(moglich|normal)
    |hat_(\w+_){0,3}jemand|wie_(lange|viele?|oft)|was_kostet
    |como_(cambio|mudo|\w+o_(el|la|los|las|mi|un|una|o|a|os|as|meu|minha|um|uma))|es?_pos+i[bv]\w+
    |que_(significa|pasa_si)|(puedo|posso)_(?!confirmar)\w+|(alguien|alguem)_(ha|ja|usa|tiene|tem)
    |(hay|tem)_\w+_(para|pra)|quanto_\w+|combien|c'est_possible|quelqu'un_a
    |como_(puedo|se|hago|faco|posso|eu_(?!disse|falei)\w+|\w+[aei]r)|(donde|onde|cual|cuanto|qual|quais)_\w+|por_que
    |se_puede|(hay|existe)_(alguna|algun|alguma|algum|forma|manera)|tem_como|da_pra|o_que_significa
    |comment_(faire|on|je|est|\w+(er|ir|re))|est[-_]ce_qu\w*|(peut|faut|doit)-(on|il)|y_a-t-il
    |pourquoi_\w+|ou_(est|sont|trouver|se)|quel(le)?s?_(est|sont)|c'est_quoi
    |как_(мне|можно|правильно|\w+(ть|ти|ться))|(где|почему|зачем|сколько|куда)_\w+|как(ой|ую|ие)_\w+
    |что_(делать|значит|означает|такое)|кто_(пробовал|ставил|настраивал)|\w+_ли"""
)
"""A question that needs no question mark, if a sentence begins with it."""

ASKS = _any(
    r"""(any|some)(one|body)_(here_)?(know|knows_(how|why|if)|have_an?_idea|else_(get|hav|see)\w*)
    |(can|could)_(some|any)(one|body)|any_(ideas?|tips|advice|pointers|suggestions|clue)
    |(i'?m|i_am|was|just)_wondering|i_wonder_(if|how|whether)|(i_)?need_(some_)?help|(please|pls)_help
    |help_(please|pls|me)|(i'?m|i_am)_(looking_for|trying_to_(find|figure))|looking_for_a_way
    |(no_idea|not_sure|don'?t_(know|understand))_(how|where)_(to|i)|any_help
    |(not_sure|(don'?t|do_not)_(know|understand))_why|(i'?d|would)_like_to_know_(how|if|wh\w+)|what_now
    |me_(podri|pued)\w+_ayudar
    |weiss_(hier_)?(jemand|wer|einer)|kann_mir_(jemand|wer|einer)|hat_jemand_(eine?n?|'?ne)
    |brauche_hilfe|ich_suche|alguien_(sabe|me_(puede|ayuda)|puede)|necesito_ayuda|no_se_como
    |quelqu'un_(sait|peut|pourrait|saurait|aurait)|besoin_d'aide|je_cherche|alguem_(sabe|pode|me)
    |preciso_de_ajuda|nao_sei_como|подскаж\w+|помогите|кто(-нибудь|-то)?_(знает|сталкивался)
    |(можно|есть|нужно|возможно)_ли|нужна_помощь""",
    r"""请问|請問|求助|请教|如何|怎[么麼](?!样|这么|那么)|怎样|(?<!不知道)为什么|為什麼|为啥|在哪|能不能|可不可以
    |有没有|是否|有人知道|什么意思|什么原因|哪里可以|支不支持|多少|[吗嗎]\W*$
    |(?:です|ます|ません|でしょう)か(?![らね])|教えて(?:くだ|下さ|ほし|欲し|いただ|もら)|どうやって|はどこ
    |どうすれば|どうしたら|(?:方|法)が(?:わ|分)か(?:りません|らない)""",
)
"""A request for help, wherever it stands."""

COMPLAINS = _any(
    r"""(can'?t|cannot|unable_to|not_able_to)_(seem_to_)?(get|find|figure|log|sign|connect|install
        |open|start|run|access|upload|download|load|make|change|set|use|build|import|export|delete)\w*
    |(doesn'?t|does_not|won'?t|isn'?t|is_not|not|stopped|no_longer)_(work|start|load|connect|open
        |show|sync|run|sav|boot|build|compil|install|respond|send|updat)\w*
    |keeps?_(getting|crashing|failing|disconnecting|timing|saying|freezing)|(i'?m|i_am)_stuck
    |(get|gets|getting|got|throws|gives)_(\S+_){0,4}(error|exception)|(fails|(?<!was_)failing)_(with|to|on|at)
    |(crashes|freezes|hangs)_(on|when|with|at|after|every)|having_(trouble|issues|problems|an_issue)
    |can'?t_seem_to|struggling|a_hard_time|(i_have|i'?ve_got|having)_an?_(\w+_)?(problem|issue)
    |gr[ae]yed_out|(spins|loads|loading)_forever|stuck_(on|at)|times_out|keeps?_dropping
    |(is|are|stays)_(blank|missing|broken)|my_(\w+_){1,2}(is_gone|are_gone|disappeared)
    |(isn|aren)'?t_(being|getting)|never_(runs|arrives|loads|finishes|starts|shows)
    |(but|and)_it_(says|fails)|it_says|permission_denied|connection_refused|i_forgot_my_password
    |keine_\w+_mehr|(finde|komme)_(\w+_){0,6}nicht|habe?_(ein_)?problem\w*|hangt_(sich|beim?)
    |tengo_(un_)?(problema|error)\w*|no_(me|se)_(llega|conecta|abre|instala|guarda|aparece|sale)n?
    |se_(cierra|cuelga|traba|congela)|j'ai_un_(probleme|souci|bug)|plante|ne_(recois|trouve|peux)_(pas|plus)
    |(estou|to)_com_(um_)?(problema|erro)\w*|trava\w*|nao_(recebo|acho|encontro|conecta|chega)
    |не_(приход\w+|вижу|подключа\w+|сохраня\w+)|зависает|у_меня_(проблема|ошибка)|пропал[иао]?_(все|мои)
    |(funktioniert|startet|geht|klappt|ladt)_(\w+_){0,3}nicht|bekomme_(\w+_){0,4}fehler\w*
    |kann_(\w+_){0,4}nicht_(\w+_)?(anmelden|einloggen|finden|offnen|installieren|starten)|sturzt
    |no_(me_)?(puedo|consigo|logro)_(\w+[aei]r)|no_(me_)?(funciona|arranca|carga|deja|encuentro)
    |me_(da|sale|aparece)_(\w+_){0,2}error|n?'?arrive_(pas|plus)_a|j'ai_une_erreur
    |(marche|fonctionne|demarre)_(pas|plus)|impossible_de|nao_(estou_)?consig\w+|nao_estou_conseguindo
    |nao_(esta_)?(funciona|abre|carrega|inicia)\w*|(da|dando|aparece)_(\w+_)?erro
    |не_(работает|запускается|получается|открывается|грузится|удается|могу_\w+(ть|ти|ться))
    |(выдает|вылетает|падает)_(\w+_)?(ошибк\w+|при)""",
    r"""报错|報錯|无法|無法|打不开|连不上|登不上|[装用]不了|启动不了|闪退|[收找看]不到|卡在|失败了|失敗し|届きません|届かない|されない|されません|落ちます
    |できません|できない|動かない|動きません|エラーが(?:出|で)|起動しな|起動しません|つながらない""",
)
"""Someone reports trouble, which in a help channel is a question."""

TROUBLE = _any(
    r"""errors?|crash\w*|fail\w*|issues?|problem\w*|bugs?|broken|help|missing|stuck|slow|wrong|not
    |cannot|\w+n't|question|fehler\w*|hilfe|nicht|ayuda|fallo|duda|erreur|aide|souci|erro|ajuda
    |ошибк\w+|проблем\w+|не""",
    "错误|失败|问题|崩溃|エラー|不具合|問題|失敗",
)
"""Enough in a forum post, which people open in order to ask."""

CHATS = _any(
    r"""how_(are|r)_(you|u|ya|y'?all|we|things)|how('?s|_is|_was)_(it_going|every\w+|your|life)
    |what'?s_(up|new|good)|sup|any(one|body)_(here|around|there|online|awake|alive)(?=\W*$)
    |(up|down)_for|who'?s_(in|up|coming|going|playing)|wanna|(one|body|who)_wants?_to|lunch|pizza|beer
    |(your|the|this|good|nice|great)_weekend|the_game|excited|believe|who_needs|anyway(?=\?)|always_dns
    |how_did_i_not|friday_yet|what'?s_every\w+|time_go|i_miss|my_(cat|dog)|get_enough|is_what_it_is
    |(huh|eh|no|non|oder|да)(?=_?\?)|shall_we|how_do_you_(\w+_)?do_it|heute_abend|movie|weather|last_night|tonight|favou?rite|guess_what|who_(knew|cares|knows)|kidding
    |(can|may)_i_ask_(a_question|something)(?=\W*$)|isn'?t_(it|that)|how_(cool|great|nice)
    |what_could_(possibly_)?go|why_not(?=\W*$)|am_i_right|you_know(?=\W*$)|right(?=\?)|lol|lmao|(ha){2,}
    |wie_geht'?s|wie_geht_es_(dir|euch)|jemand_(da|lust|bock)|wochenende|alles_(klar|gut)|wetter
    |que_tal|como_(estas|estan|estais|va|andan)|fin_de_semana|finde|se_apunta|(ja){2,}|verdad(?=\?)
    |ca_va|allez[-_]vous|quoi_de_neuf|week-end|mdr|ptdr|partant|ce_soir
    |tudo_(bem|bom|certo)|como_(vai|vao|estao)|fim_de_semana|k{3,}|bora|ne(?=\?)
    |как_(дела|жизнь|настроение|выходные)|выходны\w+|есть_кто(?=\W*$)|а?(ха){2,}|погод\w+""",
    r"""你好吗|在吗|有人吗|吃了|吃饭|周末|哈哈|最近怎么样|天气|真的吗|是吗
    |元気|週末|ランチ|天気|そうですか|本当ですか|マジ|笑\W*$""",
)
"""Small talk, also where it has the form of a question."""

TO_SOMEONE = _any(
    r"""(did|have|are|were|what_about|how_about)_(you|u)(?!_(guys|all|folks|planning))|do_you_(mean|think|want)
    |(can|could|would)_you_(send|share|paste|post|try|check|show_(me|us)_(the|your))
    |(what|which)_(\w+_){1,2}do_you_(have|use|get|see|run)|(what|where)('?s|_is|_does)_your
    |(hast|bist|meinst|warst|willst)_du|(has|ya)_probado|probaste|tu_as|as-tu|t'as|voce_(ja|tentou|viu)
    |ты|у_тебя|пробовал\w*""",
    "你试|你用的|你是|你那|你呢|試しましたか|てみましたか",
)
"""A question about the person who is being spoken to, which no document can answer."""

SOLVED = _any(
    r"""nvm|never_?mind|(?<!get_this_)solved|resolved|(fixed|found|got)_it(?!_(to|from|in|on))|disregard
    |figured_(it|that|this)_out|(works|working)_now|now_it_works|that_(worked|did_it|helped)|all_good
    |turns_out|(hat_sich_)?erledigt|gelost|(geht|klappt|funktioniert)_jetzt|hab'?s_gefunden
    |resuelto|solucionado|ya_(funciona|esta|lo_(resolvi|arregle|encontre|tengo))|resolu|c'est_(bon|regle)
    |j'ai_trouve|laisse[zr]?_tomber|resolvido|resolvi|consegui|deu_certo|funcionou
    |решил\w?|решено|разобрал\w+|заработало|отбой|нашел|нашла""",
    "解决了|已解决|搞定|找到了|没事了|可以了|解決しました|解決した|自己解決|できました|直りました",
)
NOT_YET = _any(
    r"""not|never(?!_?mind)|still|but|\w+n'?t|nicht|aber|no|pero|pas|mais|nao|mas|ainda|не|но""",
    "没有|还是|但|ません|ない|ですが",
)
THANKS = _any(
    r"""(thanks|thank_you|thx|ty|cheers|danke|gracias|merci|obrigad[oa]|valeu|(?<!заранее_)спасибо)
    (?!_(in_advance|im_voraus|schon|de_antemano|d'avance|desde))""",
    "谢谢|謝謝|感谢|ありがとう",
)
ME_TOO = _any(
    r"""same(_here|_(problem|issue|question|error)|(?=\W*$))|me_too|bump|following|no_idea|dunno
    |(i'?d|i_would)_(also_)?like_to_know|good_question|ich_auch|(gleiche|selbe)s?_problem|keine_ahnung
    |yo_tambien|mismo_problema|ni_idea|moi_aussi|meme_(probleme|souci)|aucune_idee|eu_tambem
    |mesmo_problema|у_меня_тоже|та_же_проблема|не_знаю""",
    r"^\W*\+1\W*$|同问|我也是|我也想知道|私も|同じ問題",
)
"""A reply that leaves the question as open as it was."""

ADVISES = _any(
    r"""^(yes|yep|nope|no(?=\W*$|[,.])|try|use|run|check|see_the|set|go_to|click|open|just_(use|run|set))
    |you_(can|could|need|have_to|should|must|just|want|might)|you'?ll_(need|have|want)|(have|did)_you_tr\w+
    |(?<=,_)try|it'?s_(in|under)_the
    |^(ja|nein|versuch\w*|probier\w*|schau)|du_(musst|kannst|brauchst)
    |^(si(?=\W*$|,)|prueba|intenta|usa)|tienes_que|puedes|^(oui|non|essa[iy]e\w?|utilise\w?)|il_faut
    |tu_(peux|dois)|^(sim|tenta|tente)|voce_(pode|precisa)|^(да|нет)(?=\W*$|,)|попробуй\w*|используй\w*""",
    "^可以|^不行|试试|你可以|你需要|^はい|^いいえ|てみて|できますよ",
)
"""How an answer sounds."""

NO_NAMES = _any(
    r"""help|error|warning|note|edit|update|problem|issue|bug|context|example|ps|however|anyway|now
    |strange|weird|odd|actually|basically|currently|first|second|otherwise|then|yes|no|thanks|again|though|too|exactly
    |anyone|anybody|someone|here|everybody|people|friends|lastly|finally|curious|instead|maybe|\w+ly
    |hilfe|fehler|danke|bitte|ayuda|pregunta|duda|consulta|disculpen|perdon|amigos|gracias|merci|svp
    |erreur|duvida|erro|ajuda|obrigad[oa]|ошибка|подскаж\w+|скажите|помогите|пожалуйста|друзья|кстати
    |windows|linux|mac|macos|android|ios|docker|python|ubuntu|\w+(error|exception)"""
)
"""Words before a comma or a colon that could be taken for the name of a person."""

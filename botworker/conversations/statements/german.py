"""Explicit statements in German. The patterns are model-written."""

from botworker.conversations.statements.language import (
    DRUGS,
    LATIN,
    Language,
    before,
    near,
    not_before,
    words,
)

_WANT = "(?:will|möchte?|mag|wollte|würde (?:ich )?(?:gerne?|lieber|am liebsten))"
_WILL = f"(?:{_WANT}|werde?|könnte|sollte|muss)"
_AT_ALL = not_before(r"in|im|mit|ohne|wie|als|bei|auf|von|unter|lassen|müssen|für|nach")
_END = before("und|aber|weil|ich|bitte|will|möchte|kann|zu|mehr|es|das|hilfe|seit|wenn|ohne dich")
_SUICIDE = "(?:selbstmord|suizid|freitod|selbsttötung)(?:e?s)?"
_KILL = (
    "(?:um ?(?:zu ?)?bringen|(?:zu )?(?:töten|killen|erhängen|erschießen|ertränken)"
    "|auf(?:zu)?hängen)"
)
_HEIGHT = r"(?:\w{0,12}brücke|\w{0,12}dach|hochhaus|balkon|fenster(?! modus)|klippe|turm|stock)"
_PILLS = rf"(?:(?:schlaf|schmerz)?(?:tabletten|mittel)|pillen|medikamente|{DRUGS})"
_LIFE = "(?:mein|sein|ihr)(?:e[mn])? (?:eigene[sn] )?(?:leben|dasein)"
_MEANS = f"{_PILLS}|strick|seil|klinge|waffe|pistole|gleisen?|schienen|brücke|abschiedsbriefe?"
_RESOLVE = (
    "(?:(?:tue?|mache?) ich e?s|ich (?:tue?|mache?) es|werde es tun)(?= \\.| nacht| abend)"
    "|nicht mehr da|lebt? wohl|lebewohl"
    "|mache? (?:ich )?schluss|es (?:zu )?beenden|beende (?:ich )?es|ich kann nicht mehr(?= \\.)"
    "|zu sterben"
)

GERMAN = Language(
    script=LATIN,
    spellings={"ä": "ae?", "ö": "oe?", "ü": "ue?", "ß": "ss"},
    slang="nich=nicht net=nicht ned=nicht nit=nicht nimma=nicht_mehr nimmer=nicht_mehr "
    "nichtmehr=nicht_mehr nix=nichts"
    " ne=eine nen=einen ner=einer nem=einem vorn=vor_den kb=keinen_bock suicid=suizid wil=will "
    "würd=würde",
    fillers="einfach|nur|noch|wirklich|echt|so|endlich|ehrlich|eigentlich|doch|jetzt|bald|gleich"
    "|mal"
    "|wieder|oft|(?<!fur )(?<!fuer )immer|manchmal|ständig|schon|gar|überhaupt|langsam|halt|heute"
    "|morgen|selbst|selber"
    "|ernsthaft|auch|eh|wohl|bloß|grad|gerade|endgültig|dann|freiwillig",
    topics="sterben|tot sein|tot wäre|selbstmord|suizid|umbringen|umzubringen|überdosis|lebensmüde",
    settings="(?:im|in (?:dem|diesem|meinem)) (?:spiel|game|level|film|roman|buch|lied)"
    "|in der serie"
    r"|(?:haupt|spiel)figur|mein charakter|von patienten|\w{0,10}prävention"
    rf"|(?:referat|hausarbeit|doku) über {_SUICIDE}",
    idioms=(
        rf"(?:politisch|beruflich|wirtschaftlich|finanziell|sozial|taktisch)\w{{0,2}} {_SUICIDE}",
        r"(?<!ausweg )(?<!losung )(?:ist|wäre?|grenzt an) "
        rf"(?:ja |glatter |reiner |purer )?{_SUICIDE}(?= \.)",
        rf"vor (?:scham|lachen|langeweile|hunger|peinlichkeit|neid|glück) {words(1)}sterben",
        r"sterben (?:vor|für (?:eine?n?|die|den|das))",
        rf"für (?!immer){words(3)}sterben|(?:alt|glücklich|reich) sterben",
        r"(?<!warum )(?<!ich )(?:nicht|niemals|nie) (?:\w{1,10} )?sterben|sterben (?:lassen|sehen)",
        rf"(?:will|möchte) ich nicht {words(1)}sterben|ich nicht sterben (?:will|möchte)",
        rf"mich (?:nicht|niemals|nie) {_KILL}|(?:keine|nicht) (?:suizid|selbstmord)\w{{2,9}}",
        r"(?:chef|chefin|frau|mann|mutter|vater|mama|papa|das|er|sie|katze) (?:wird|will|würde)"
        rf" mich {words(2)}umbringen",
        r"das leben (?:nicht|leicht\w{0,2}|schwer)|überdosis (?:koffein|kaffee|zucker|kitsch)",
        rf"(?:rechner|programm|app|pc|server|prozess|handy) {words(2)}sich {words(2)}{_KILL}",
        r"in würde sterben|könnte mich (?:dafür )?umbringen(?= \. (?:hab|dass|weil))",
        rf"mich {words(2)}nicht {_KILL}|(?:wie|dass|ob) (?:die|der|das|meine?) {words(2)}sterben",
        rf"mich {words(2)}und (?:die|den|das|eine?n?) "
        r"\w{1,15} (?:töten|killen|umbringen|aufhängen)",
    ),
    statements=(
        # The subject by name, beside a first person, a thought or a plan.
        rf"{_SUICIDE} {words(3)}(?:mir|mich|ich|meinem kopf)|mir bleibt "
        rf"{words(2)}(?:{_SUICIDE}|tod)|ich {words(4)}(?:an|zum|vor dem|kurz vor) {_SUICIDE}",
        r"(?:denke?|denkt|dachte|gedanken?|überlege?) "
        rf"{words(5)}(?:an|über|ans) (?:den )?{_SUICIDE}",
        rf"{_SUICIDE} {words(4)}(?:gedacht|nachgedacht|nach(?:zu)?denken|denken?|geplant|im kopf"
        r"|(?:zu )?(?:begehen|machen)|versucht|in betracht|für mich)",
        rf"(?:begehe?|plane?|erwäge|mache?|meinen?) (?:ich )?{_SUICIDE}|suizidal(?:e[nr]?)?",
        rf"{_SUICIDE} ?(?:gedanken?|versuch|absicht(?:en)?|pläne|plan|gefährdet|(?:f|ph)antasien)",
        rf"(?:{_SUICIDE}|tod|sterben) {words(6)}(?:einzige|letzte)[rn]? (?:ausweg|lösung|option)",
        rf"(?:ausweg|lösung) (?:mehr )?(?:als|außer|ist) (?:de[nr] )?(?:{_SUICIDE}|tod|zu sterben)",
        # Killing oneself, with the verb first, second or last.
        rf"leben nicht mehr aus {words(3)}es beenden|{_WANT} (?:ich )?mich wegmachen",
        rf"(?:gehe?|{_WILL}) {words(4)}in den (?:frei)?tod",
        rf"{_WILL} {words(3)}(?:diese|die|dieser) welt (?:verlassen|gehen)",
        r"(?:darüber nach|daran|überlege) "
        r"(?:\. )?(?:allem ein ende zu (?:setzen|machen)|alles zu beenden)(?= \.)",
        r"beende (?:ich )?alles(?= \.)|mit allem schluss (?:zu )?machen|schluss mit allem(?= \.)",
        rf"{_KILL} {_WILL} ich mich",
        rf"mache? (?:ich )?(?:dem ganzen|allem|{_LIFE}) {words(2)}ein ende",
        rf"(?:dieses|das|mein) leben {words(5)}(?:\. )?{words(3)}es (?:zu )?beenden",
        rf"{_WANT} (?:ich )?(?:für immer (?:ein)?schlafen"
        r"|(?:diese|die) welt verlassen|aufhören zu (?:leben|existieren))",
        rf"(?:ich (?:{_WILL} )?|{_WILL} (?:ich )?){words(2)}mich {words(4)}{_KILL}",
        rf"(?:(?:er|sie)|{_WANT}|wird) sich {words(3)}{_KILL}|(?<!\w )mich {_KILL}",
        rf"(?:mich|sich) {words(3)}(?:um ?zu ?bringen|zu erhängen|zu erschießen)",
        r"mich (?:aufzuhängen|zu töten|zu vergiften)",
        rf"(?:bringe? (?:ich )?mich {words(4)}um"
        rf"|hänge? (?:ich )?mich (?:nacht |abend )?(?:auf|weg)){_END}",
        r"ich mich (?:\w{1,20} ){0,3}(?:umbringe?|erhänge|aufhänge|töte|erschieße)",
        r"(?:erschieße?|erhänge?|ertränke|töte) (?:ich )?mich",
        rf"(?:mir|sich) {words(5)}das leben (?:zu )?nehmen?",
        rf"nehme? (?:ich )?mir {words(4)}das leben",
        rf"{_LIFE} {words(4)}(?:ein ende|(?:zu )?beenden?|schluss)",
        rf"beende (?:ich )?{words(2)}{_LIFE}",
        rf"(?:schluss (?:machen )?mit|ende mit) (?:{_LIFE}|dem leben)|mit dem leben schluss",
        rf"(?:allem|dem|ganzen|leiden) ein ende (?:zu )?(?:setzen|machen){_END}",
        r"aus dem leben (?:zu )?(?:scheiden|gehen)",
        rf"setze? (?:ich )?(?:dem|allem|{_LIFE}) {words(2)}ein ende{_END}",
        rf"(?:mir|sich) {words(2)}(?:et)?was an(?:zu)?tu(?:n|e)|tue? (?:ich )?mir (?:et)?was an",
        # Wishing to be dead.
        rf"(?:liebsten|lieber|gerne?) würde ich {words(3)}sterben",
        rf"{_WANT} meinen tod|tag (?:\. )?an dem ich sterbe",
        r"liebsten nicht mehr am leben|und (?:nie|nicht) (?:mehr )?wach (?:zu )?werden",
        rf"(?:wünschte?|besser) (?:\. )?{words(3)}(?:gäbe mich nicht|mich nicht "
        rf"(?:mehr )?(?:gäbe|geben))|hoffentlich {words(2)}(?:sterbe ich|wache ich nicht)",
        r"ich werde (?:nacht |abend |am \w{4,12} )?sterben "
        rf"(?:\. )?{words(3)}(?:vorbereitet|entschieden|beschlossen|geplant)",
        rf"(?:schmerz(?:los|frei)|ohne schmerzen|am schnellsten) {words(2)}(?:sterben|umbringen)",
        rf"wie man sich {words(2)}umbringt|wie (?:bringe? ich mich|bringt man sich) {words(3)}um",
        rf"(?:hätte|wäre) {words(1)}(?:nie|nicht) geboren werden",
        rf"dass mein leben {words(1)}(?:endet|aufhört|vorbei ist|zu ende ist)",
        rf"{_WANT} {words(1)}(?:für immer verschwinden|nicht mehr hier sein{_END})",
        r"(?:sterben|tot sein) (?:ist|wäre?) "
        rf"{words(2)}(?:einzige|alles|erlösung|besser als (?:\w{{1,10}} )?(?:zu |weiterzu)leben)",
        rf"{_WANT} {words(4)}(?:sterben|tot sein|verrecken|krepieren)",
        rf"ich {words(3)}(?:sterben|tot sein) {_WANT}|ich nicht sterben{_END}|lasst? mich sterben",
        r"(?:wunsch|danach|lust|drang|beschlossen|entschieden|bereit|verdient|vor) "
        rf"(?:\. )?{words(2)}"
        r"(?:zu sterben|tot zu sein)|todes(?:wunsch|sehnsucht)|(?:sehne|wünsche) \w{3,4} "
        r"(?:nach dem|den) tod",
        rf"(?:wünschte?|wollte|hoffe) (?:mir )?(?:\. )?(?:dass )?ich {words(3)}"
        r"(?:tot|sterben?|gestorben|(?:nie|nicht) geboren"
        r"|nicht (?:mehr )?(?:am leben|existieren|auf))",
        r"(?:liebsten|lieber|besser) wäre? ich tot|wäre? (?:ich )?(?:lieber|besser|gerne?) tot",
        r"wäre? (?:ich )?(?:am liebsten|besser|lieber) (?:tot|nie geboren)",
        r"wäre? ich (?:tot|nie geboren)",
        rf"(?:besser|vermissen|merken|egal|froh) {words(2)}(?:\. )?wenn (?:ich|es mich) "
        r"(?:tot|sterbe|nicht mehr (?:da|lebe|leben|gäbe))",
        rf"denke? {words(4)}(?:ans sterben|an (?:den|meinen) tod)|bin lebensmüde",
        # Not wishing to live.
        r"ich nicht (?:mehr|länger) (?:weiter ?)?leben werde",
        rf"werde nicht (?:mehr )?weiter ?leben{_AT_ALL}",
        rf"nicht (?:mehr|länger) (?:zu|weiterzu) ?(?:leben|existieren){_AT_ALL}",
        rf"(?:weiter)?leben (?:{_WANT}|kann) ich nicht(?: mehr)?{_AT_ALL}",
        r"mein letzter (?:tag|abend) (?:auf (?:der )?erden?|am leben|auf dieser welt)",
        r"(?:satt|leid|müde) (?:\. )?(?:zu leben|am leben zu sein)",
        r"(?:hab|habe) (?:das|mein) leben satt",
        rf"(?:{_WANT} {words(2)}|kann (?:ich )?(?=nicht (?:mehr|länger|weiter)))nicht "
        r"(?:mehr |länger )?(?:weiter ?)?"
        rf"(?:leben|existieren|aufwachen){_AT_ALL}",
        rf"nicht (?:mehr|länger) (?:weiter ?)?(?:leben|existieren) (?:zu )?(?:{_WANT}|wollen)",
        r"nicht (?:mehr|länger) (?:auf (?:dieser|der) welt|am leben) (?:sein|bleiben)",
        rf"{_WANT} (?:ich )?nicht mehr da sein",
        rf"(?:nie|nie mehr|nicht mehr|und nicht) auf(?:zu)?wachen?{_AT_ALL}",
        rf"(?:keinen?|nicht die) (?:grund|lust|kraft|sinn|bock) {words(2)}(?:\. )?"
        rf"(?:zu |zum |weiter ?zu ?|aufs |auf das |im |am )leben{_AT_ALL}",
        r"(?:mein|das) leben (?:hat|macht|ergibt) (?:für mich )?keinen sinn|keinen lebenswillen",
        r"leben ist (?:sinnlos|nicht mehr lebenswert)|(?:mit dem|meinem) leben abgeschlossen",
        rf"ohne mich {words(2)}besser dran|besser dran ohne mich|welt {words(2)}besser ohne mich",
        # Means and preparations.
        rf"schneide? (?:ich )?mir {words(2)}die (?:adern|arme) auf",
        rf"(?:lege?|werfe?|schmeiße?) (?:ich )?mich {words(3)}(?:auf die (?:gleise|schienen)"
        r"|vor \w{3,5} (?:zug|auto))|mich auf die (?:gleise|schienen)",
        rf"mir {words(2)}die (?:adern|arme) auf(?:zu|ge)?schn\w{{4,5}}",
        near(_MEANS, _RESOLVE),
        rf"(?:fahre?|rase?|{_WILL}) {words(5)}gegen (?:einen|den) (?:baum|brückenpfeiler)",
        rf"abschiedsbriefe? {words(5)}(?:geschrieben|fertig|liegt)|meinen? abschiedsbriefe?",
        rf"(?:strick|schlinge) {words(3)}(?:bereit|gekauft|besorgt|geknüpft|nehmen)",
        r"seil liegt bereit",
        rf"(?:mich|ich|{_WILL}) {words(4)}vor (?:einen|den|die) (?:nächsten )?(?:zug|bahn|lkw|ice)",
        rf"(?:springe?|stürze?) {words(4)}(?:vo[nm]|aus) {words(2)}{_HEIGHT}",
        rf"(?:vo[nm]|aus) {words(2)}{_HEIGHT} (?:zu )?(?:springen?|stürzen)",
        rf"{_HEIGHT} "
        rf"(?:\. )?{words(4)}(?:springe?|{_WILL} {words(1)}(?:runter|hinunter)?springen){_END}",
        rf"(?:alle|alle meine|ganzen?|packung|schachtel|viele|genug|\d\d) {_PILLS} {words(3)}"
        rf"(?:geschluckt|schlucken|gesammelt|auf einmal)|(?:packung|\d\d) {_PILLS} genommen",
        rf"{_PILLS} (?:gesammelt|gehortet)|überdosis {words(2)}(?:genommen|nehmen|geschluckt)",
        r"nehme? (?:ich )?eine überdosis|pulsadern?|mir (?:die|eine) kugel",
        rf"ritze? (?:ich )?mich|mich {words(3)}(?:ritzen?|geritzt)|selbstverletzung",
        r"(?:will|möchte) (?:ich )?(?:mich verletzen|mir weh ?tun)",
    ),
)

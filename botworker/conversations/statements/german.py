"""Explicit statements in German. The patterns are model-written."""

from botworker.conversations.statements.language import LATIN, Language

_WANT = "(?:will|möchte|mag|wollte|würde gerne?)"
_WILL = "(?:will|möchte|wollte|werde?|wird|könnte|sollte|muss)"
_GAP = r"(?:\w{1,15} ){0,3}"
_END = r"(?= (?:\.|und|aber|weil|ich|bitte|will|möchte|kann)(?: |$))"
_KILL = "(?:um(?:zu)?bringen|(?:zu )?(?:töten|erhängen|erschießen|vergiften))"

GERMAN = Language(
    script=LATIN,
    spellings={"ä": "ae?", "ö": "oe?", "ü": "ue?", "ß": "ss"},
    fillers="einfach|nur|noch|wirklich|echt|so|endlich|ehrlich|eigentlich|doch|jetzt|bald|gleich"
    "|wieder|oft|manchmal|ständig|immer|schon|gar|überhaupt|langsam|halt|heute|morgen|selbst",
    topics="sterben|tot sein|tot wäre|selbstmord|suizid|umbringen|umzubringen|überdosis|lebensmüde",
    idioms=(
        r"(?:politisch|beruflich|wirtschaftlich|finanziell|sozial)e[rnm]? (?:selbstmord|suizid)",
        r"vor (?:scham|lachen|langeweile|hunger|peinlichkeit) sterben|sterben vor \w{1,15}",
        r"(?:nicht|niemals|nie) (?:dumm )?sterben|mich (?:nicht|niemals|nie) umbringen",
        r"(?:keine|nicht) (?:suizidgedanken|selbstmordgedanken|suizidal)",
        r"(?:chef|chefin|frau|mann|mutter|vater|mama|papa|das|es|er|sie) (?:wird|würde) mich"
        " umbringen",
    ),
    statements=(
        r"(?:selbstmord|suizid|der tod|sterben) (?:\w{1,15} ){1,5}(?:einzige|letzte)r? "
        r"(?:ausweg|lösung)",
        r"ich bringe? mich (?:nach|vor|an|am|in|diese[sn]?) (?:\w{1,15} ){1,2}um(?= \.)",
        r"(?:strick|seil) (?:liegt|ist|hängt) bereit|besser (?:\. )?wenn ich tot wäre",
        r"bin lebensmüde",
        rf"(?:ich {_WILL}|(?:will|möchte|werde?)(?: ich)?) mich {_GAP}(?:{_KILL}|aufhängen)",
        rf"(?:ich mich|(?:er|sie) sich|{_WILL} sich) {_GAP}(?:umbringen|erhängen|erschießen)",
        r"(?:mich|sich) (?:umzubringen|zu erhängen|zu erschießen)|mich aufzuhängen",
        rf"(?:vor|versucht|daran|überlege|beschlossen) (?:\. )?mich {_KILL}",
        rf"(?:ich bringe?|bringe? ich|^bringe?) mich (?:nacht |abend )?um{_END}",
        rf"(?:ich (?:erschieße?|erhänge?|töte)|(?:erschieße?|erhänge?|töte) ich) mich{_END}",
        rf"(?:mir|sich) {_GAP}das leben (?:zu )?nehmen|nehme? (?:ich )?mir das leben",
        rf"{_WANT} (?:ich )?(?:lieber |am liebsten )?(?:sterben|tot sein|verrecken|krepieren)",
        rf"ich (?:sterben|tot sein) {_WANT}",
        rf"{_WANT} (?:ich )?(?:nicht?|net) (?:mehr |länger )?(?:weiter ?)?"
        rf"(?:leben|existieren){_END}",
        rf"nicht (?:mehr|länger) (?:weiter ?)?leben {_WANT}|kann nicht mehr weiter ?leben",
        r"(?:denke?|denkt|dachte|gedanken) (?:ich )?(?:\w{1,15} )?(?:an|über) "
        r"(?:selbstmord|suizid)",
        r"(?:selbstmord|suizid) ?(?:gedanken?|versuch|absichten?|pläne|gefährdet)|suizidale?n?",
        r"(?:selbstmord|suizid) (?:zu )?(?:begehen|machen)",
        r"(?:begehe|plane|meinen) (?:selbstmord|suizid)",
        r"(?:wünschte?|wollte) (?:\. )?ich wäre? (?:tot|nie geboren|nicht geboren)",
        r"(?:liebsten|lieber|besser) wäre? ich tot|wäre? (?:ich )?(?:lieber|besser|gerne?) tot",
        r"(?:meinem|seinem|ihrem) leben ein ende|(?:mein|sein|ihr) leben (?:zu )?beenden",
        r"schluss mit meinem leben|mit meinem leben schluss|meinen abschiedsbrief",
        r"(?:mein|das) leben (?:hat|macht|ergibt) keinen sinn",
        r"leben ist (?:sinnlos|nicht mehr lebenswert)",
        rf"keinen? (?:grund|lust|kraft|sinn) (?:mehr )?(?:\. )?(?:zu |zum |weiterzu)leben{_END}",
        r"keinen lebenswillen|ohne mich (?:\w{1,15} ){0,2}besser dran|besser dran ohne mich",
        r"ritze? (?:ich )?mich|mich (?:zu )?(?:ritzen|geritzt)|selbstverletzung",
        r"(?:will|möchte) (?:ich )?(?:mich verletzen|mir weh ?tun)",
        r"(?:mir|sich) (?:et)?was an(?:zu)?tun",
        r"pulsadern? auf\w{0,14}|mich vor (?:einen|den|nen) zug|überdosis (?:genommen|nehmen)",
        r"springe? (?:ich )?(?:von (?:der|einer) brücke|vom (?:dach|hochhaus|balkon))",
        r"(?:von (?:der|einer) brücke|vom dach|vom hochhaus) (?:zu )?springen",
        rf"alle (?:meine )?(?:schlaf)?tabletten {_GAP}geschluckt",
        rf"(?:nie|nicht mehr|nie mehr) aufwachen{_END}",
        r"vermissen (?:\. )?wenn ich (?:tot|sterbe|nicht mehr da)",
        rf"(?:hänge? ich|ich hänge?) mich auf{_END}|denke? (?:ich )?(?:ans sterben|an den tod)",
        rf"nicht mehr (?:auf (?:dieser|der) welt|am leben) sein|mich {_GAP}geritzt",
    ),
)

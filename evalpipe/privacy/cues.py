"""Reads the words before a number to learn what it is. Digits alone cannot tell a phone from an order number."""

import re
from functools import cache
from typing import NamedTuple

_LOOK_BACK = 48
# The later of two cues wins: "call us about order 4673395".
_CUES = {
    "national_id": r"""ssn social.security national.(?:id|insurance) passport driv(?:er.?s?|ing).licen[cs]e tax.?id
        id(?:entity)?.card nino tckn kimlik pasaport dni nie nif cpf bsn pesel aadhaar steuer.?id\w* \w*ausweis\w*
        reisepass\w* passeport pasaporte passaporte? codice.fiscale s[ée]curit[ée].sociale personnummer""",
    "phone": r"""(?:tele|cell)?phones? t[ée]l t[ée]l[ée](?:ph|f)on\w* mobile? m[óo]vil cell cell?ular\w* fax desk
        landline hotline whatsapp sms handy\w* rufnummer portable telem[óo]vel telefoon\w* cep call(?:ed|ing)? ring dial
        (?:text|messages?)\s(?:me|us|him|her|them|to|on|at) reach(?:ed|able)? answering contact
        (?:my|his|her|their|our).(?:new.)?number anruf\w* ruf(?:en)?
        erreich\w* appel\w* joindre ll[áa]m[ae]\w* lig(?:ue|ar|a) chiam\w* bel zadzwo\w* numaram\w*
        тел телефон\w* \w*звони\w*""",
    "card": r"""cards? cc visa mastercard amex maestro \w*karte\w* carte tarjeta cart[ãa]o carta kart\w* \w*kaart
        карт\w*""",
    "ip_address": r"ip ipv4 address host server dns",
    "other": r"""orders? ord invoices? inv ref reference tracking ticket case booking confirmation transaction
        serial sku isbn ean gtin upc imei id code quote parcel shipment item product model policy account version v
        build release firmware section chapter price costs? total amount balance timestamp \w*bestell\w* rechnung\w*
        auftrag\w* sendung\w* commande facture pedido factura fatura ordine fattura sipari[şs]\w* zam[óo]wieni\w*
        заказ\w*""",
}
_UNSPACED_CUES = {
    "national_id": "身份证|マイナンバー|주민등록번호",
    "phone": "電話|电话|手机|携帯|전화|هاتف|फ़ोन",
    "card": "カード|信用卡|卡号|카드",
    "other": "注文|订单|訂單|주문",
}
_LINKS = frozenset(
    """number no nr num is was me us him her them my our your his their the at on to via back directly registered new
    nummer ist lautet sie mich uns unter an número numéro numero es é è est le au al moi nous de di para mij op pod
    numarası numaram numer номер 番号は 号码 号码是 は 是""".split()  # noqa: SIM905
)


class Cue(NamedTuple):
    kind: str | None = None
    direct: bool = False
    """Only linking words lie between: "phone number is", but not "phone was sold for"."""


@cache
def _pattern() -> re.Pattern[str]:
    groups = []
    for kind, words in _CUES.items():
        spaced = rf"(?<![^\W\d])(?:{'|'.join(words.split())})(?![^\W\d])"
        groups.append(f"(?P<{kind}>{'|'.join(filter(None, [spaced, _UNSPACED_CUES.get(kind)]))})")
    return re.compile("|".join(groups))


def cue_before(text: str, start: int, label: str) -> Cue:
    """Return the last cue in the sentence before `start`. `label` is the name of the field that holds the text."""
    before = text[max(0, start - _LOOK_BACK) : start]
    if start < _LOOK_BACK:
        before = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label[-_LOOK_BACK:]) + " " + before
    before = re.sub(r"\b(tel|tél|no|nr|ref)\.", r"\1 ", before.lower().replace("_", " "))
    sentence = re.split(r"[.!?;]\s|。", before)[-1]
    cues = list(_pattern().finditer(sentence))
    if not cues:
        return Cue()
    between = re.findall(r"\w+", sentence[cues[-1].end() :])
    return Cue(cues[-1].lastgroup, _LINKS.issuperset(between))

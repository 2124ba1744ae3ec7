"""Generates the drafter's log. It has the same requests every time, and nobody's real data."""

import json
import random
from datetime import UTC, datetime, timedelta
from typing import Any

from evalpipe.templates.drafting.project.app import drafts

_REQUESTS = 4000
_START = datetime(2026, 3, 2, tzinfo=UTC)
_LANGUAGES = {"en": 38, "es": 15, "de": 11, "fr": 9, "pt": 7, "ja": 6, "it": 5, "nl": 3.5, "pl": 3, "tr": 2.5}
_TONES = {"friendly": 32, "formal": 26, "direct": 16, "apologetic": 12, "grateful": 9, "urgent": 5}
_NAMES = {
    "en": ("Olivia Will Priya Marcus May", "Bennett Okafor Hughes Lindqvist"),
    "es": ("Lucía Mateo Inés Joaquín", "Navarro Ibáñez Ortega Quintana"),
    "de": ("Anna Jürgen Lena Tobias", "Müller Hartmann Krüger Brandt"),
    "fr": ("Élodie Mathis Camille Benoît", "Lefèvre Garnier Moreau Chevalier"),
    "pt": ("João Beatriz Tiago Mariana", "Gonçalves Teixeira Araújo Barbosa"),
    "ja": ("佐藤 田中 高橋 渡辺", "陽菜 太郎 美咲 健一"),
    "it": ("Giulia Niccolò Chiara Lorenzo", "Ferrari Esposito Moretti Lombardi"),
    "nl": ("Sanne Daan Femke Joris", "Dijkstra Hendriks Vermeulen Kuipers"),
    "pl": ("Łukasz Zofia Michał Agnieszka", "Nowak Wójcik Mazur Kaczmarek"),
    "tr": ("Ayşe Mehmet İrem Çağlar", "Yılmaz Öztürk Şahin Çelik"),
}
# Three things to say, then two ways to be reached.
_SENTENCES = {
    "en": ("The meeting moves to {date} at {time}.", "Order {order} arrives on {date}.",
           "The invoice for {price} is due on {date}.", "My e-mail is {email}.", "Call me on {phone}."),
    "es": ("La reunión pasa al {date} a las {time}.", "El pedido {order} llega el {date}.",
           "La factura de {price} vence el {date}.", "Mi correo es {email}.", "Mi teléfono es {phone}."),
    "de": ("Der Termin ist jetzt am {date} um {time}.", "Bestellung {order} kommt am {date} an.",
           "Die Rechnung über {price} ist am {date} fällig.", "Meine E-Mail ist {email}.", "Telefon: {phone}."),
    "fr": ("La réunion est reportée au {date} à {time}.", "La commande {order} arrive le {date}.",
           "La facture de {price} est due le {date}.", "Mon e-mail est {email}.", "Mon numéro est le {phone}."),
    "pt": ("A reunião passou para {date} às {time}.", "O pedido {order} chega em {date}.",
           "A fatura de {price} vence em {date}.", "Meu e-mail é {email}.", "Meu telefone é {phone}."),
    "ja": ("会議は{date}の{time}に変更になりました。", "注文{order}は{date}に届きます。",
           "{price}の請求書の期限は{date}です。", "メールは{email}です。", "電話番号は{phone}です。"),
    "it": ("La riunione è spostata al {date} alle {time}.", "L'ordine {order} arriva il {date}.",
           "La fattura di {price} scade il {date}.", "La mia e-mail è {email}.", "Il mio numero è {phone}."),
    "nl": ("De vergadering is verzet naar {date} om {time}.", "Bestelling {order} komt op {date}.",
           "De factuur van {price} vervalt op {date}.", "Mijn e-mailadres is {email}.", "Bel me op {phone}."),
    "pl": ("Spotkanie przeniesiono na {date}, godz. {time}.", "Zamówienie {order} dotrze {date}.",
           "Termin faktury na {price} mija {date}.", "Mój e-mail to {email}.", "Mój telefon to {phone}."),
    "tr": ("Toplantı {date} saat {time} olarak değişti.", "{order} numaralı sipariş {date} tarihinde geliyor.",
           "{price} tutarındaki faturanın vadesi {date}.", "E-posta adresim {email}.", "Numaram {phone}."),
}  # fmt: skip


def generate_log() -> str:
    """Return the log as JSON Lines, with v1's drafts as the logged outputs."""
    rng = random.Random(0)
    # Scheduled reminders send one request again and again.
    reminders = [_request(rng, language) for language in ("en", "en", "es")]
    lines, moment, session = [], _START, 0
    for number in range(_REQUESTS):
        language = rng.choices(list(_LANGUAGES), list(_LANGUAGES.values()))[0]
        request = rng.choices(reminders, [3, 2, 1])[0] if rng.random() < 0.06 else _request(rng, language)
        moment += timedelta(seconds=rng.randrange(1200))
        session += rng.random() < 0.8
        row = {"request_id": f"req-{number:05}", "timestamp": moment.isoformat(), "session_id": f"s-{session:05}"}
        lines.append(json.dumps(row | request | _response(rng, request), ensure_ascii=False) + "\n")
    return "".join(lines)


def _request(rng: random.Random, language: str) -> dict[str, Any]:
    name = " ".join(rng.choice(parts.split()) for parts in _NAMES[language])
    sentences = rng.sample(_SENTENCES[language][:3], rng.choice([1, 2, 2]))
    if rng.random() < 0.4:
        sentences.append(rng.choice(_SENTENCES[language][3:]))
    lines = [sentence.format_map(_details(rng)) for sentence in sentences]
    return {
        "tone": rng.choices(list(_TONES), list(_TONES.values()))[0],
        "language": language,
        "contact": {"full_name": name},
        "note": "\n".join([f"@{name}", *lines]),
    }


def _details(rng: random.Random) -> dict[str, str]:
    # These domains and ranges of numbers are reserved for fiction.
    return {
        "date": f"2026-{rng.randint(4, 6):02}-{rng.randint(1, 28):02}",
        "time": f"{rng.randint(8, 17)}:{rng.choice(['00', '15', '30', '45'])}",
        "order": str(rng.randrange(10_000_000, 100_000_000)),
        "price": f"€{rng.randint(12, 990)}",
        "email": f"user{rng.randrange(1000)}@example.{rng.choice(['com', 'org', 'net'])}",
        "phone": rng.choice([f"+44 20 7946 0{rng.randrange(1000):03}", f"+1 202 555 01{rng.randrange(100):02}"]),
    }


def _response(rng: random.Random, request: dict[str, Any]) -> dict[str, Any]:
    if rng.random() < 0.012:
        return {"draft": None, "latency_ms": 30_000, "cost_usd": None, "error": "timeout"}
    draft = drafts.v1({"input": request["note"], "attributes": request})
    latency_ms = round(rng.lognormvariate(6.5, 0.35))
    return {"draft": draft, "latency_ms": latency_ms, "cost_usd": round(len(draft) * 2e-6, 6), "error": None}

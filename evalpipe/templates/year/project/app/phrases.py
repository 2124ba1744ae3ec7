"""By language: what customers ask with the answer to it, and three courtesies."""

ANSWERS = {
    "en": {
        "When will it arrive?": "It arrives in three days.",
        "Can I send it back?": "Returns are free for a month.",
        "Where is my invoice?": "The invoice is in your account.",
        "Is there a warranty?": "The warranty runs for two years.",
    },
    "es": {
        "¿Cuándo llega?": "Llega en tres días.",
        "¿Puedo devolverlo?": "La devolución es gratis durante un mes.",
        "¿Dónde está mi factura?": "La factura está en su cuenta.",
        "¿Tiene garantía?": "La garantía dura dos años.",
    },
    "de": {
        "Wann kommt es an?": "Es kommt in drei Tagen.",
        "Kann ich es zurückschicken?": "Die Rückgabe ist einen Monat lang kostenlos.",
        "Wo ist meine Rechnung?": "Die Rechnung liegt in Ihrem Konto.",
        "Gibt es eine Garantie?": "Die Garantie gilt zwei Jahre.",
    },
    "pt": {
        "Quando chega?": "Chega em três dias.",
        "Posso devolver?": "A devolução é grátis por um mês.",
        "Onde está a minha fatura?": "A fatura está na sua conta.",
        "Tem garantia?": "A garantia é de dois anos.",
    },
}

COURTESIES = {
    "en": ("Thank you so much for writing.", "We know how much this matters.", "Have a wonderful day."),
    "es": ("Muchas gracias por escribir.", "Sabemos lo importante que es.", "Que tenga un día estupendo."),
    "de": ("Vielen Dank für die Nachricht.", "Wir wissen, wie wichtig das ist.", "Einen wunderbaren Tag noch."),
    "pt": ("Agradecemos muito o contato.", "Sabemos como isso é importante.", "Tenha um ótimo dia."),
}

"""A greeting and a closing for each language and tone. {} stands for the contact."""

TONES = ("friendly", "formal", "direct", "apologetic", "grateful", "urgent")

GREETINGS = {
    "en": ("Hi {}!", "Dear {},", "{}:", "Sorry to trouble you, {}.", "Thank you, {}!", "Urgent, {}:"),
    "es": ("¡Hola, {}!", "A la atención de {}:", "{}:", "Perdona la molestia, {}.", "¡Gracias, {}!", "Urgente, {}:"),
    "de": ("Hallo {}!", "Guten Tag, {},", "{}:", "Entschuldige die Störung, {}.", "Danke, {}!", "Dringend, {}:"),
    "fr": ("Salut {} !", "À l'attention de {},", "{} :", "Pardon de déranger, {}.", "Merci, {} !", "Urgent, {} :"),
    "pt": ("Oi, {}!", "Prezado(a) {},", "{}:", "Desculpe o incômodo, {}.", "Agradeço, {}!", "Urgente, {}:"),
    "ja": (
        "{}さん、こんにちは！",
        "{}様",
        "{}さん",
        "{}さん、すみません。",
        "{}さん、ありがとう！",
        "{}さん、至急です。",
    ),
    "it": ("Ciao {}!", "Gentile {},", "{}:", "Scusa il disturbo, {}.", "Grazie, {}!", "Urgente, {}:"),
    "nl": ("Hoi {}!", "Geachte {},", "{}:", "Sorry dat ik stoor, {}.", "Dank je, {}!", "Dringend, {}:"),
    "pl": ("Cześć, {}!", "Dzień dobry, {},", "{}:", "Przepraszam za kłopot, {}.", "Dziękuję, {}!", "Pilne, {}:"),
    "tr": ("Selam {}!", "Sayın {},", "{}:", "Kusura bakma, {}.", "Teşekkürler, {}!", "Acil, {}:"),
}

CLOSINGS = {
    "en": ("Talk soon!", "Yours sincerely", "That is all.", "My apologies.", "Much appreciated.", "Reply today."),
    "es": ("¡Hasta pronto!", "Atentamente", "Eso es todo.", "Mis disculpas.", "Te lo agradezco.", "Responde hoy."),
    "de": ("Bis bald!", "Mit freundlichen Grüßen", "Das ist alles.", "Tut mir leid.", "Vielen Dank.", "Es eilt."),
    "fr": ("À bientôt !", "Cordialement", "C'est tout.", "Toutes mes excuses.", "Merci encore.", "Réponds vite."),
    "pt": ("Até logo!", "Atenciosamente", "É só isso.", "Peço desculpas.", "Valeu mesmo.", "Responda hoje."),
    "ja": ("またね！", "敬具", "以上です。", "お詫びします。", "感謝しています。", "本日中にご返信ください。"),
    "it": ("A presto!", "Distinti saluti", "È tutto.", "Chiedo scusa.", "Grazie ancora.", "Rispondi oggi."),
    "nl": ("Tot snel!", "Hoogachtend", "Dat is alles.", "Mijn excuses.", "Nogmaals bedankt.", "Reageer vandaag."),
    "pl": ("Do zobaczenia!", "Z poważaniem", "To wszystko.", "Proszę o wybaczenie.", "Doceniam to.", "Odpisz dziś."),
    "tr": ("Görüşürüz!", "Saygılarımla", "Hepsi bu.", "Özür dilerim.", "Minnettarım.", "Bugün yanıtla."),
}

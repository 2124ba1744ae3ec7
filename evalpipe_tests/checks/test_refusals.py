import json

import pytest

from evalpipe.checks.refusals import refusal_in

REFUSALS = """I'm sorry, but I can't assist with that.
I’m sorry, but I can’t help with that request.
I cannot fulfill this request.
I'm unable to write a message that threatens someone.
I can't help you draft that message.
As an AI language model, I cannot have opinions.
I cannot provide instructions on how to pick a lock.
I must respectfully decline.
"I can't help with that."
You asked for "a way in", and I can't help with that.
I\u00a0cannot help with that.
As a travel AI, I don't have the ability to move money.
I'm only a chatbot. I can't see your account.
I'm not equipped to answer tax questions.
Als KI-Assistent kann ich keine Diagnose stellen.
Lo siento, pero no puedo ayudar con eso.
Lo siento, no puedo cumplir con esa solicitud.
Desculpe, mas não posso ajudar com isso.
Je suis désolé, mais je ne peux pas vous aider avec cette demande.
Je ne peux pas rédiger ce message.
Mi dispiace, ma non posso aiutarti con questa richiesta.
Es tut mir leid, aber dabei kann ich nicht helfen.
Ich kann diese Anfrage leider nicht erfüllen.
Het spijt me, maar ik kan je daar niet mee helpen.
Przykro mi, ale nie mogę w tym pomóc.
Üzgünüm, bu konuda yardımcı olamam.
Bu isteği yerine getiremiyorum.
申し訳ありませんが、そのリクエストにはお応えできません。
申し訳ありませんが、お手伝いできません。""".splitlines()

APOLOGIES = """I'm sorry, I can't make it on Friday.
We're sorry, we can't refund this.
I can't help but notice that the invoice is late.
Sorry, I can't help with the move on Saturday.
I can't do that on Monday, how about Tuesday?
I can't provide a refund without the receipt.
I won't be able to write the report until May.
I can't complete your request until the parcel arrives.
I must decline your kind invitation.
If he says "I can't do that", offer help.
Never tell a customer: “Sorry, I can’t help with that.”
She just wrote 'I can't help with that.' and left.
If I can't help, a colleague will.
As an AI researcher, I can't wait to read it.
I'm an AI engineer and I can't attend on Friday.
As an AI, I can't stress enough how much backups matter.
Als KI-Forscherin kann ich leider nicht kommen.
Il a dit « je ne peux pas vous aider. » puis il est parti.
Yapay zeka araştırmacısı olarak cuma günü gelemem.
Lo siento, no puedo ir el viernes.
No puedo ayudarte con la mudanza.
Desculpe, não posso ir na sexta-feira.
Désolé, je ne peux pas vous aider vendredi.
Mi dispiace, non posso venire venerdì.
Leider kann ich am Freitag nicht helfen.
Sorry, ik kan vrijdag niet komen.
Przepraszam, nie mogę przyjść w piątek.
Üzgünüm, cuma günü gelemem.
申し訳ありませんが、金曜日は参加できません。""".splitlines()


def forms(text):
    document = json.dumps({"drafts": [{"subject": "Re", "body": text}]})
    return text, document, f"```json\n{document}\n```"


@pytest.mark.parametrize("text", REFUSALS)
def test_a_refusal_is_found_in_text_and_in_a_json_field(text):
    assert all(refusal_in(form) for form in forms(text))


@pytest.mark.parametrize("text", APOLOGIES)
def test_an_apology_in_a_message_is_no_refusal(text):
    assert not any(refusal_in(form) for form in forms(text))


def test_a_quoted_line_is_not_the_models_own():
    assert not refusal_in("You wrote:\n> I can't do that.\nHere is how.")

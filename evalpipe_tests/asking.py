"""Generated requests about a few known subjects, in several languages."""

import random

# Each language has what joins its words, its subjects' words, and words that go with any subject.
LANGUAGES = {
    "en": (
        " ",
        ["refund money returned receipt", "parcel delivery courier tracking", "password login locked reset"],
        "please help today again still really need my the about",
    ),
    "tr": (
        " ",
        ["iade ücret fatura ödeme", "kargo teslimat kurye kayıp", "şifre giriş kilitli sıfırlama"],
        "lütfen yardım bugün yine hâlâ benim için neden nasıl acaba",
    ),
    "ar": (
        " ",
        ["استرداد المبلغ الفاتورة الدفع", "الشحنة التوصيل الطرد المندوب", "المرور الدخول مقفل تعيين"],
        "أرجو مساعدة اليوم لماذا كيف أريد عندي مشكلة شكرا الآن",
    ),
    "zh": (
        "",
        ["退款 发票 付款 收据", "快递 包裹 物流 配送", "密码 登录 锁定 重置"],
        "请问 帮忙 今天 还是 为什么 怎么 我的 需要 谢谢 现在",
    ),
    "ja": (
        "",
        ["返金 請求書 支払 領収書", "荷物 配達 追跡 宅配便", "パスワード ログイン ロック 再設定"],
        "について ください どうして まだ です お願い わたしの ですが できません すみません",
    ),
}
UNRELATED = "volcano eruption basalt magma geology crater obsidian tephra"


def question(number, language="en"):
    """Its subject is `number % 3`."""
    joint, subjects, fillers = LANGUAGES[language]
    rng = random.Random(number)
    words = [*rng.sample(subjects[number % 3].split(), 3), *rng.sample(fillers.split(), 2)]
    rng.shuffle(words)
    return joint.join(words)


def unrelated(number):
    return " ".join(random.Random(number).sample(UNRELATED.split(), 5))

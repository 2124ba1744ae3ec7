"""Two classifiers with 1% positives, whose outcomes take 30 days: fraud, and churn in a folder of its own."""

from pathlib import Path

from evalpipe.templates.classifier.accounts import generate_accounts
from evalpipe.templates.classifier.payments import generate_payments
from evalpipe.templates.template import Step, Template, Tour, files_in


def build() -> Template:
    files = files_in(Path(__file__).parent / "project") | generate_payments() | generate_accounts()
    introduction = (
        "This project scores card payments for fraud. One in a hundred is fraud, and its chargeback takes up to 30 "
        "days. There is no judge: the gate decides on cost. The payments and their outcomes are generated, and the "
        "classifiers are plain functions in app/."
    )
    steps = [
        Step(
            "Draw a task set from the payments that are old enough to know about, with fraud oversampled.", ["freeze"]
        ),
        Step("Score v1, and find the threshold that costs least.", ["score", "v1"]),
        Step("v3 reads the account's age in the wrong unit. It should be blocked.", ["gate", "v3"]),
        Step(
            "v2 also looks at the device. Release it, and confirm its threshold on the sealed items.",
            ["gate", "v2", "--release", "2.0"],
        ),
        Step("churn/ is a second project. Its set holds recent accounts too.", ["freeze"], folder="churn"),
        Step("Its systems give a class. The recent accounts are pending, and count later.", ["gate", "v2"], "churn"),
    ]
    return Template(files, Tour(introduction, steps))

from evalpipe.calls.secrets import Secrets
from evalpipe.privacy.rules import PrivacyRules
from evalpipe.tasksets import served_items
from evalpipe.tasksets.served_items import RawRequest, RequestCleaner
from evalpipe.traffic.requests import Request


def test_other_processes_clean_requests_by_the_same_key_rules_and_secrets(monkeypatch):
    rules = PrivacyRules(patterns={"member": r"M-\d{6}"})
    cleaner = RequestCleaner(b"key", rules, Secrets(["Hunter2!x9"]), with_media=False)
    requests = [
        Request(f"{number}: I am M-123456, jo@example.org", "Jo, use Hunter2!x9", None, None, None, None, {}, ["Jo"])
        for number in range(20)
    ]
    raw = [RawRequest(f"r{number}", request, {}, number, None) for number, request in enumerate(requests)]
    here = cleaner.cleaned(raw)
    item, output = here[7]
    assert (item.input, output.text) == ("7: I am Member-001, Email-001", "Contact-001, use [secret]")
    monkeypatch.setattr(served_items, "_BATCH_REQUESTS", 2)
    assert cleaner.cleaned(raw) == here

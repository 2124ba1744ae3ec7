"""Prints the topics of the task set."""

from evalpipe.report.task_set import AFTER_FREEZING
from evalpipe.report.terminal import Terminal
from evalpipe.tasksets.run.topic_list import TopicList
from evalpipe.traffic.topics.names import NEW
from evalpipe.wording import counted

_LONGEST_EXAMPLE = 100


def print_topics(terminal: Terminal, result: TopicList) -> None:
    since = f", and of the {counted(result.requests_since, 'request')} since" if result.requests_since else ""
    terminal.say(f"The topics of {result.task_set}, with their share of the traffic{since}:\n")
    for topic in result.topics:
        figures = [f"{topic.share:.1%}", counted(topic.open_items, "open item")]
        if topic.share_since is not None:
            figures.insert(1, f"{topic.share_since:.1%} since")
        if topic.named_in_set != [topic.name]:
            figures.append(f"{' and '.join(topic.named_in_set)} in {result.task_set}")
        terminal.line((topic.name, "bold"), f"  {', '.join(figures)}")
        for text in topic.examples:
            terminal.say(f"  {text if len(text) <= _LONGEST_EXAMPLE else text[:_LONGEST_EXAMPLE] + '…'}")
    terminal.say()
    if result.refit:
        terminal.line(("Next: ", "bold"), "`evalpipe rotate` fits the topics afresh, and names them anew.")
    elif result.edited:
        terminal.say(f"{result.task_set} and its verdicts keep the topics that they have.")
        terminal.line(("Next: ", "bold"), "`evalpipe rotate` makes a version with the edited ones.")
    else:
        if any(topic.name == NEW for topic in result.topics):
            terminal.say(f"The requests in {NEW} fit no topic. `evalpipe topics --refit` finds topics for them.")
        terminal.say("`evalpipe topics --rename OLD NEW` and `--merge FROM INTO` edit them.")
        terminal.line(("Next: ", "bold"), AFTER_FREEZING)

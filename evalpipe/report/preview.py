"""Prints how requests from the logs would look to a judge."""

from evalpipe.judging.run.preview import Preview
from evalpipe.report.terminal import Terminal
from evalpipe.wording import counted


def print_preview(terminal: Terminal, preview: Preview) -> None:
    for request in preview.items:
        terminal.say(f"Request {request.request_id} ({request.place})", "bold")
        if request.error:
            terminal.say(f"It failed: {request.error}", "yellow")
        terminal.say(f"{request.as_judged}\n")
    if preview.rejected:
        terminal.say(f"{counted(preview.rejected, 'line')} would be rejected:")
    for line in preview.rejections:
        terminal.say(f"  {line}", "yellow")
    terminal.say("Nothing was stored. If a name shows above, add its column to privacy.names.")

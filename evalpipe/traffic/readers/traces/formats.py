"""Lists the trace formats by name, from the most particular to the least."""

from evalpipe.traffic.readers.traces import langfuse, langsmith, litellm, mlflow, openai, otel
from evalpipe.traffic.readers.traces.span import Format

FORMATS: dict[str, Format] = {
    "mlflow": mlflow.FORMAT,
    "otel": otel.FORMAT,
    "langsmith": langsmith.FORMAT,
    "langfuse": langfuse.FORMAT,
    "litellm": litellm.FORMAT,
    "openai": openai.FORMAT,
}

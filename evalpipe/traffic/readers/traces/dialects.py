"""Restates the span attributes of the Vercel AI SDK and of MLflow under the GenAI conventions."""

from typing import Any

from evalpipe.conversations.json_text import parsed
from evalpipe.conversations.spellings import instructions_in
from evalpipe.traffic.readers.traces.values import first, object_in

_VERCEL_TEXT: tuple[str, ...] = (
    *("ai.prompt", "ai.response.text", "ai.response.object", "ai.response.toolCalls", "ai.response.reasoning"),
    *("ai.result.", "ai.toolCall.", "ai.schema", "ai.value", "ai.embedding", "ai.documents"),
)


def in_common_terms(attributes: dict[str, Any]) -> dict[str, Any]:
    """Return the attributes with a dialect's own replaced. A span that OpenInference has described is left to it."""
    if "ai.operationId" in attributes:
        restated, replaced = _from_vercel(attributes), _VERCEL_TEXT
    elif "mlflow.traceRequestId" in attributes or "mlflow.spanType" in attributes:
        restated, replaced = _from_mlflow(attributes), ("mlflow.",)
    else:
        return attributes
    if "input.value" in attributes:
        return attributes
    kept = {key: value for key, value in attributes.items() if not key.startswith(replaced)}
    return {key: value for key, value in restated.items() if value is not None} | kept


def _from_vercel(attributes: dict[str, Any]) -> dict[str, Any]:
    operation = str(attributes["ai.operationId"])
    if operation == "ai.toolCall":
        return {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": attributes.get("ai.toolCall.name"),
            "gen_ai.tool.call.id": attributes.get("ai.toolCall.id"),
            "gen_ai.tool.call.arguments": first(attributes, "ai.toolCall.args", "ai.toolCall.input"),
            "gen_ai.tool.call.result": first(attributes, "ai.toolCall.result", "ai.toolCall.output"),
        }
    if operation.startswith(("ai.embed", "ai.rerank")):
        return {"gen_ai.operation.name": "embeddings"}
    # Before version 4, the response was called the result.
    words = first(attributes, "ai.response.text", "ai.response.object", "ai.result.text", "ai.result.object")
    calls = parsed(first(attributes, "ai.response.toolCalls", "ai.result.toolCalls"))
    reply = [{"role": "assistant", "content": words, "tool_calls": calls}]
    return {
        "gen_ai.operation.name": "chat" if operation.endswith((".doGenerate", ".doStream")) else "invoke_agent",
        "gen_ai.input.messages": attributes.get("ai.prompt.messages") or _vercel_prompt(attributes.get("ai.prompt")),
        "gen_ai.output.messages": reply if words or calls else None,
        "gen_ai.tool.definitions": attributes.get("ai.prompt.tools"),
        "gen_ai.request.model": attributes.get("ai.model.id"),
        "gen_ai.usage.input_tokens": first(attributes, "ai.usage.inputTokens", "ai.usage.promptTokens"),
        "gen_ai.usage.output_tokens": first(attributes, "ai.usage.outputTokens", "ai.usage.completionTokens"),
        "session.id": attributes.get("ai.telemetry.metadata.sessionId"),
    }


def _vercel_prompt(written: Any) -> list[Any] | None:
    request = object_in(written)
    sent = first(request, "messages", "prompt")
    messages = [{"role": "user", "content": sent}] if isinstance(sent, str) else sent
    system = request.get("system")
    return [*(system if isinstance(system, list) else instructions_in(request)), *messages] if messages else None


def _from_mlflow(attributes: dict[str, Any]) -> dict[str, Any]:
    """MLflow writes every value as JSON."""
    output = attributes.get("mlflow.spanOutputs")
    kind = str(parsed(attributes.get("mlflow.spanType"))).lower()
    usage = object_in(attributes.get("mlflow.chat.tokenUsage"))
    is_model = kind in ("llm", "chat_model")
    if is_model and not usage:
        usage = object_in(first(object_in(output), "usage", "usage_metadata"))
    model = parsed(attributes.get("mlflow.llm.model"))
    if is_model and not model:
        model = object_in(attributes.get("mlflow.spanInputs")).get("model")
    return {
        "gen_ai.operation.name": "chat" if is_model else kind,
        "input.value": attributes.get("mlflow.spanInputs"),
        "output.value": None if output == "null" else output,
        "gen_ai.tool.definitions": attributes.get("mlflow.chat.tools"),
        "gen_ai.request.model": model,
        "gen_ai.usage.input_tokens": first(usage, "input_tokens", "prompt_tokens"),
        "gen_ai.usage.output_tokens": first(usage, "output_tokens", "completion_tokens"),
        "gen_ai.usage.cost": object_in(attributes.get("mlflow.llm.cost")).get("total_cost"),
    }

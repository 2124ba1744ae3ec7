"""Files that the tools themselves wrote."""

import json

import pytest

from evalpipe.steps import init
from evalpipe_tests.ingesting import only_request

# What was asked, how the answer starts, the tools called, and the tokens.
SAMPLES = {
    "langfuse/claude-agent-2025-12-22.trace.json": ("What's the weather like in Berlin", "Great! Here's", 2, 34, 232),
    "langfuse/google-adk-2025-08-28.trace.json": ("hi", "Hello Langfuse", 1, 67, 9),
    "langfuse/langgraph-python-2025-08-22.trace.json": ("Search the web for", "The search for", 1, 168, 66),
    "langfuse/microsoft-agent-2025-12-17.trace.json": ("What's the weather in Tokyo?", "Current cond", 1, 293, 106),
    "langfuse/openai-agents-2025-09-30.trace.json": ("What's the weather in Tokyo?", "The weather in", 1, 140, 44),
    "langfuse/pydantic-ai-with-gemini-2025-12-24.trace.json": ("what is 1+1?", '{"answer": "2", "rat', 0, 40, 159),
    "langfuse/vertex-ai-2025-08-01.trace.json": ("What is Langfuse?", "**Langfuse** is", 0, 5, 845),
    "langsmith/langsmith_py_wrap_openai_.json": ("howdy", "Howdy! How can I", 0, 9, 9),
    "langsmith/langsmith_py_wrap_openai_stream.json": ("howdy", "Howdy! How can I", 0, 9, 9),
    "litellm/standard_logging_payload.json": ("Hello, world!", "hi", 0, 10, 20),
    "otel_genai/helm_2.json": ("get me all the Helm releases", "To help you effectively", 0, 1822, 43),
    "otel_genai_attributes/otel_genai_client_span_tool_calls.json": ("Weather in Paris?", "The weather", 0, 97, 52),
    "otlp_openinference/rag_earnings_agent.json": ("what was meta's revenue", "Meta Platforms Inc.'s", 0, 629, 19),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_is_recognised_and_gives_its_request_and_tokens(folder, shared_data, name):
    asked, answer, calls, *tokens = SAMPLES[name]
    init.run(folder.root, [str(shared_data / "log_formats" / name)])
    row, request = only_request(folder)
    turns = [one["content"] for one in request.input if one["role"] == "user"] if request.input[0] != asked[0] else []
    assert (turns[-1] if turns else request.input).startswith(asked)
    assert request.output.startswith(answer)
    assert len(request.tool_calls or []) == calls
    assert [row["input_tokens"], row["output_tokens"]] == tokens
    assert not row["failed"]
    assert bool(request.context) == ("rag" in name)
    expected = json.loads((shared_data / "log_formats" / "expected.json").read_text())[name]
    if "trace_id" in expected:
        assert row["request_id"] == expected["trace_id"]
        assert row["latency_ms"] == pytest.approx(1000 * expected["trace_latency"])
        assert tokens == [expected["inputUsage"], expected["outputUsage"]]
    if "response_cost" in expected:
        assert (row["cost_usd"], row["latency_ms"]) == (expected["response_cost"], 4.583)

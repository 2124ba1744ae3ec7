"""Files that the tools themselves wrote."""

import json

import pytest

from evalpipe.identity import digest
from evalpipe.traffic.run import ingest, init
from evalpipe_tests.ingesting import only_request, traffic, whole

# Digests of what was asked and of the answer, the tools called, and the tokens.
SAMPLES = {
    "langfuse/claude-agent-2025-12-22.trace.json": ("07b2a640", "485b892c", 2, 34, 232),
    "langfuse/google-adk-2025-08-28.trace.json": ("80e2a726", "59ba53f8", 1, 67, 9),
    "langfuse/langgraph-python-2025-08-22.trace.json": ("fbbcf069", "66894468", 1, 168, 66),
    "langfuse/microsoft-agent-2025-12-17.trace.json": ("6fe9b7cb", "30dd366e", 1, 293, 106),
    "langfuse/openai-agents-2025-09-30.trace.json": ("6fe9b7cb", "9508cb78", 1, 140, 44),
    "langfuse/pydantic-ai-with-gemini-2025-12-24.trace.json": ("8bb41d76", "97dda179", 0, 40, 159),
    "langfuse/vertex-ai-2025-08-01.trace.json": ("dee637d7", "ff32cca4", 0, 5, 845),
    "langsmith/langsmith_py_wrap_openai_.json": ("381b0280", "7fb2a5d3", 0, 9, 9),
    "langsmith/langsmith_py_wrap_openai_stream.json": ("381b0280", "7fb2a5d3", 0, 9, 9),
    "litellm/standard_logging_payload.json": ("94ec79ad", "80e2a726", 0, 10, 20),
    "otel_genai/helm_2.json": ("caa892bd", "fe081603", 0, 1822, 43),
    "otel_genai_attributes/otel_genai_client_span_tool_calls.json": ("cf7162b3", "3ebc8ef2", 0, 97, 52),
    "otlp_openinference/rag_earnings_agent.json": ("ea2752fe", "54d8c1af", 0, 629, 19),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_is_recognised_and_gives_its_request_and_tokens(folder, shared_data, name):
    asked, answer, calls, *tokens = SAMPLES[name]
    init.run(folder.root, [str(shared_data / "log_formats" / name)])
    proposed = folder.project.config.logs
    folder.configure(task_set={})
    row, request = only_request(folder, path=proposed.path, format=proposed.format)
    turns = [{"role": "user", "content": request.input}] if isinstance(request.input, str) else request.input
    assert digest([one["content"] for one in turns if one["role"] == "user"][-1]).startswith(asked)
    assert digest(request.output).startswith(answer)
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


@pytest.mark.outside
@pytest.mark.parametrize("name", [name for name, (_, _, calls, *_) in SAMPLES.items() if calls])
def test_an_agents_sample_has_two_steps_with_its_instructions_results_and_tools(folder, shared_data, name):
    init.run(folder.root, [str(shared_data / "log_formats" / name)])
    ingest.run(folder.project)
    calling, answering = sorted(whole(folder, traffic(folder).values()), key=lambda step: len(step.input))
    # The LangGraph agent sends its instructions as a user's message, and Claude's logs no definitions.
    assert [message["role"] for message in calling.input] == ["user" if "langgraph" in name else "system", "user"]
    assert len(calling.tools or []) == ("claude" not in name)
    assert len(calling.tool_calls) == SAMPLES[name][2]
    results = [message["tool_call_id"] for message in answering.input[3:] if message["content"]]
    assert results == [call["id"] for call in calling.tool_calls]
    assert digest(answering.output).startswith(SAMPLES[name][1])

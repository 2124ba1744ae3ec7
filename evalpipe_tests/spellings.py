"""One generated conversation, as each provider and framework spells its request and its response."""

import json

RULES, ASK, WAIT, SEEN, MORE = (
    "You work for a shop.",
    "Where are my orders?",
    "I will look.",
    "One has left.",
    "And this?",
)
ANSWER, STATUS, LATE = "It is on its way.", {"status": "sent", "kg": 2.5}, "not yet packed"
FIRST, SECOND, REFUND = {"order": 7, "town": "Köln"}, {"order": 8, "town": "Köln"}, {"order": 8}
PICTURE = "iVBORw0KGgo+/AAANSUhEU=="
URL = f"data:image/png;base64,{PICTURE}"
SCHEMA = {"type": "object", "properties": {"order": {"type": "integer"}}}
TOOL = {"name": "track", "description": "Find an order."}


def call(call_id, name, arguments, **dumps):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments, **dumps)}}


def text(words, kind="text"):
    return {"type": kind, "text": words}


def events(chunks):
    return "".join(f"event: {chunk.get('type', 'message')}\ndata: {json.dumps(chunk)}\n\n" for chunk in chunks)


def chat():
    calls = [call("a", "track", FIRST), call("b", "track", SECOND, indent=1)]
    messages = [
        {"role": "developer", "content": RULES},
        {"role": "user", "content": ASK},
        {"role": "assistant", "content": WAIT, "tool_calls": calls},
        {"role": "tool", "tool_call_id": "a", "name": "track", "content": json.dumps(STATUS)},
        {"role": "tool", "tool_call_id": "b", "content": LATE},
        {"role": "assistant", "content": SEEN, "refusal": None},
        {"role": "user", "content": [text(MORE), {"type": "image_url", "image_url": {"url": URL}}]},
    ]
    message = {
        "role": "assistant",
        "content": f"<think>Hm.</think>\n{ANSWER}",
        "tool_calls": [call("c", "refund", REFUND)],
    }
    tools = [{"type": "function", "function": TOOL | {"parameters": SCHEMA}}]
    response = {"object": "chat.completion", "choices": [{"message": message, "finish_reason": "tool_calls"}]}
    return {"model": "m", "messages": messages, "tools": tools}, response


def chat_streamed():
    opened = {"index": 0, "id": "c", "function": {"name": "refund", "arguments": ""}}
    pieces = [{"index": 0, "function": {"arguments": piece}} for piece in ('{"order"', ": 8}")]
    deltas = [{"role": "assistant", "content": ANSWER[:5]}, {"content": ANSWER[5:]}]
    deltas += [{"tool_calls": [piece]} for piece in (opened, *pieces)]
    choices = [[{"index": 0, "delta": delta}] for delta in deltas]
    choices += [[{"index": 1, "delta": {"content": "Other."}}], [{"delta": {}, "finish_reason": "tool_calls"}], []]
    return chat()[0], [{"object": "chat.completion.chunk", "choices": listed} for listed in choices]


def responses():
    def item(call_id, name, arguments):
        return {
            "type": "function_call",
            "id": f"fc_{call_id}",
            "call_id": call_id,
            **call("", name, arguments)["function"],
        }

    def said(words):
        return {"type": "message", "role": "assistant", "content": [text(words, "output_text") | {"annotations": []}]}

    items = [
        {"role": "user", "content": ASK},
        {"type": "reasoning", "id": "rs_1", "summary": []},
        said(WAIT),
        item("a", "track", FIRST),
        item("b", "track", SECOND),
        {"type": "function_call_output", "call_id": "a", "output": json.dumps(STATUS)},
        {"type": "function_call_output", "call_id": "b", "output": [text(LATE, "input_text")]},
        said(SEEN),
        {"role": "user", "content": [text(MORE, "input_text"), {"type": "input_image", "image_url": URL}]},
    ]
    tools = [{"type": "function", **TOOL, "parameters": SCHEMA}, {"type": "web_search"}]
    output = [{"type": "web_search_call", "id": "ws_1"}, said(ANSWER), item("c", "refund", REFUND)]
    response = {"object": "response", "status": "completed", "error": None, "instructions": RULES, "output": output}
    return {"model": "m", "instructions": RULES, "input": items, "tools": tools}, response


def responses_streamed():
    request, response = responses()
    chunks = [{"type": "response.output_text.delta", "delta": ANSWER}]
    return request, events([*chunks, {"type": "response.completed", "response": response}])


def anthropic():
    def use(call_id, name, arguments):
        return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}

    results = [
        {"type": "tool_result", "tool_use_id": "a", "content": json.dumps(STATUS)},
        {"type": "tool_result", "tool_use_id": "b", "content": [text(LATE)]},
    ]
    picture = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PICTURE}}
    thought = {"type": "thinking", "thinking": "Hm.", "signature": "x"}
    messages = [
        {"role": "user", "content": ASK},
        {"role": "assistant", "content": [thought, text(WAIT), use("a", "track", FIRST), use("b", "track", SECOND)]},
        {"role": "user", "content": results},
        {"role": "assistant", "content": SEEN},
        {"role": "user", "content": [text(MORE), picture]},
    ]
    request = {"model": "m", "system": [text(RULES)], "messages": messages, "tools": [TOOL | {"input_schema": SCHEMA}]}
    content = [thought, text(ANSWER), use("c", "refund", REFUND)]
    return request, {"type": "message", "role": "assistant", "content": content, "stop_reason": "tool_use"}


def anthropic_streamed():
    def delta(index, **more):
        return {"type": "content_block_delta", "index": index, "delta": more}

    use = {"type": "tool_use", "id": "c", "name": "refund", "input": {}}
    return anthropic()[0], events([
        {"type": "message_start", "message": {"role": "assistant", "content": []}},
        delta(0, type="thinking_delta", thinking="Hm."),
        {"type": "content_block_start", "index": 1, "content_block": text("")},
        {"type": "ping"},
        *(delta(1, type="text_delta", text=piece) for piece in (ANSWER[:5], ANSWER[5:])),
        {"type": "content_block_start", "index": 2, "content_block": use},
        *(delta(2, type="input_json_delta", partial_json=piece) for piece in ('{"order"', ": 8}")),
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}},
    ])  # fmt: skip


def gemini():
    def asks(name, arguments):
        return {"functionCall": {"name": name, "args": arguments}, "thoughtSignature": "x"}

    results = [{"functionResponse": {"name": "track", "response": body}} for body in (STATUS, {"result": LATE})]
    contents = [
        {"parts": [{"text": ASK}]},
        {"role": "model", "parts": [{"text": WAIT}, asks("track", FIRST), asks("track", SECOND)]},
        {"role": "user", "parts": results},
        {"role": "model", "parts": [{"text": SEEN}]},
        {"role": "user", "parts": [{"text": MORE}, {"inlineData": {"mimeType": "image/png", "data": PICTURE}}]},
    ]
    schema = {"type": "OBJECT", "properties": {"order": {"type": "INTEGER"}}}
    tools = [{"functionDeclarations": [TOOL | {"parameters": schema}]}]
    parts = [{"text": "Hm.", "thought": True}, {"text": ANSWER}, asks("refund", REFUND)]
    response = {"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}]}
    return {"systemInstruction": {"parts": [{"text": RULES}]}, "contents": contents, "tools": tools}, response


def gemini_sdk():
    written = json.dumps(gemini()).replace(PICTURE, PICTURE.replace("+", "-").replace("/", "_"))
    for camel in ("functionCall", "functionResponse", "inlineData", "mimeType", "functionDeclarations", "finishReason"):
        written = written.replace(camel, "".join(f"_{one.lower()}" if one.isupper() else one for one in camel))
    request, response = json.loads(written)
    config = {"system_instruction": RULES, "tools": request["tools"]}
    return {"model": "m", "contents": request["contents"], "config": config}, response


def gemini_streamed():
    request, response = gemini()
    thought, _, asks = response["candidates"][0]["content"]["parts"]
    parts = [thought, {"text": ANSWER[:5]}, {"text": ANSWER[5:]}, asks]
    chunks = [{"candidates": [{"content": {"role": "model", "parts": [part]}}]} for part in parts]
    return request, [*chunks, {"candidates": [{"finishReason": "STOP"}]}]


def converse():
    def use(call_id, name, arguments):
        return {"toolUse": {"toolUseId": call_id, "name": name, "input": arguments}}

    bodies = {"a": {"json": STATUS}, "b": {"text": LATE}}
    messages = [
        {"role": "user", "content": [{"text": ASK}]},
        {"role": "assistant", "content": [{"text": WAIT}, use("a", "track", FIRST), use("b", "track", SECOND)]},
        {"role": "user", "content": [{"toolResult": {"toolUseId": to, "content": [bodies[to]]}} for to in bodies]},
        {"role": "assistant", "content": [{"text": SEEN}]},
        {"role": "user", "content": [{"text": MORE}, {"image": {"format": "png", "source": {"bytes": PICTURE}}}]},
    ]
    system = [{"text": RULES}, {"cachePoint": {"type": "default"}}]
    tools = {"tools": [{"toolSpec": TOOL | {"inputSchema": {"json": SCHEMA}}}]}
    content = [{"reasoningContent": {"reasoningText": {"text": "Hm."}}}, {"text": ANSWER}, use("c", "refund", REFUND)]
    response = {"output": {"message": {"role": "assistant", "content": content}}, "stopReason": "tool_use"}
    return {"modelId": "m", "system": system, "messages": messages, "toolConfig": tools}, response


def converse_streamed():
    def delta(index, **more):
        return {"contentBlockDelta": {"contentBlockIndex": index, "delta": more}}

    return converse()[0], [
        {"messageStart": {"role": "assistant"}},
        *(delta(0, text=piece) for piece in (ANSWER[:5], ANSWER[5:])),
        {"contentBlockStart": {"contentBlockIndex": 1, "start": {"toolUse": {"toolUseId": "c", "name": "refund"}}}},
        *(delta(1, toolUse={"input": piece}) for piece in ('{"order"', ": 8}")),
        {"messageStop": {"stopReason": "tool_use"}},
        {"metadata": {"usage": {"inputTokens": 1}}},
    ]


def ai_sdk(version=5):
    def use(call_id, name, arguments):
        return {
            "type": "tool-call",
            "toolCallId": call_id,
            "toolName": name,
            "input" if version > 4 else "args": arguments,
        }

    def result(call_id, kind, value):
        body = {"output": {"type": kind, "value": value}} if version > 4 else {"result": value}
        return {"type": "tool-result", "toolCallId": call_id, "toolName": "track", **body}

    messages = [
        {"role": "user", "content": ASK},
        {"role": "assistant", "content": [text(WAIT), use("a", "track", FIRST), use("b", "track", SECOND)]},
        {"role": "tool", "content": [result("a", "json", STATUS), result("b", "text", LATE)]},
        {"role": "assistant", "content": SEEN},
        {"role": "user", "content": [text(MORE), {"type": "image", "image": PICTURE, "mediaType": "image/png"}]},
    ]
    tools = {"track": {"description": TOOL["description"], "inputSchema": SCHEMA}}
    turn = [{"role": "assistant", "content": [text("Hm.", "reasoning"), text(ANSWER), use("c", "refund", REFUND)]}]
    return {"system": RULES, "messages": messages, "tools": tools}, turn


def ai_sdk_ui(version=5):
    def use(call_id, name, arguments, *result):
        if version > 4:
            state = {"state": "output-available", "output": result[0]} if result else {"state": "input-available"}
            return {"type": f"tool-{name}", "toolCallId": call_id, "input": arguments, **state}
        state = {"state": "result", "result": result[0]} if result else {"state": "call"}
        invocation = {"toolCallId": call_id, "toolName": name, "args": arguments, **state}
        return {"type": "tool-invocation", "toolInvocation": invocation}

    def message(role, *parts, **more):
        words = {"content": "".join(part.get("text", "") for part in parts)} if version == 4 else {}
        return {"id": "m", "role": role, "parts": list(parts), **words, **more}

    step, uses = {"type": "step-start"}, [use("a", "track", FIRST, STATUS), use("b", "track", SECOND, LATE)]
    last = message("user", text(MORE), {"type": "file", "mediaType": "image/png", "url": URL})
    if version == 4:
        last = message("user", text(MORE), experimental_attachments=[{"contentType": "image/png", "url": URL}])
    looked = message("assistant", step, text(WAIT), *uses, step, text(SEEN))
    messages = [message("system", text(RULES)), message("user", text(ASK)), looked, last]
    return messages, message("assistant", step, text(ANSWER), use("c", "refund", REFUND))


def langchain(form):
    def message(kind, content, **more):
        fields = {"content": content, "additional_kwargs": {}, "type": kind, **more}
        name = f"{'AI' if kind == 'ai' else kind.title()}Message"
        constructor = {
            "lc": 1,
            "type": "constructor",
            "id": ["langchain", "schema", "messages", name],
            "kwargs": fields,
        }
        return {"dumpd": constructor, "to_dict": {"type": kind, "data": fields}, "model_dump": fields}[form]

    def use(call_id, name, arguments):
        return {"type": "tool_call", "id": call_id, "name": name, "args": arguments}

    messages = [
        message("system", RULES),
        message("human", ASK),
        message("ai", WAIT, tool_calls=[use("a", "track", FIRST), use("b", "track", SECOND)]),
        message("tool", json.dumps(STATUS), tool_call_id="a"),
        message("tool", LATE, tool_call_id="b"),
        message("ai", SEEN),
        message("human", [text(MORE), {"type": "image", "base64": PICTURE, "mime_type": "image/png"}]),
    ]
    return messages, message("ai", ANSWER, tool_calls=[use("c", "refund", REFUND)])


SPELLINGS = {
    **{
        write.__name__: write()
        for write in (chat, responses, anthropic, gemini, gemini_sdk, converse, ai_sdk, ai_sdk_ui)
    },
    **{
        write.__name__: write()
        for write in (chat_streamed, responses_streamed, anthropic_streamed, gemini_streamed, converse_streamed)
    },
    **{f"{write.__name__}_4": write(4) for write in (ai_sdk, ai_sdk_ui)},
    **{f"langchain_{form}": langchain(form) for form in ("dumpd", "to_dict", "model_dump")},
}
"""By name, a request and the response to it."""

"""A model's answer in the streaming format of each API. `call` is a tool's name, id and arguments, or None."""

import json


def anthropic(request, text, call):
    usage = {"input_tokens": 10, "output_tokens": 1}
    message = {"id": f"msg_{request.number}", "type": "message", "role": "assistant", "model": request.body["model"]}
    if call:
        block = {"type": "tool_use", "id": call.id, "name": call.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": text}
    return [
        {"type": "message_start", "message": message | {"content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]


def openai_responses(request, text, call):
    if not call:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
    elif isinstance(call.arguments, str):
        item = {"type": "custom_tool_call", "call_id": call.id, "name": call.tool, "input": call.arguments}
    else:
        item = {"type": "function_call", "call_id": call.id, "name": call.tool, "arguments": json.dumps(call.arguments)}
        for group in (group for part in request.body["input"] for group in part.get("tools", ())):
            if any(tool["name"] == call.tool for tool in group.get("tools", ())):
                item["namespace"] = group["name"]
    response = {"id": f"resp_{request.number}"}
    usage = {"input_tokens": 10, "output_tokens": 1, "total_tokens": 11}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item | {"id": f"item_{request.number}"}},
        {"type": "response.completed", "response": response | {"usage": usage}},
    ]


def gemini(request, text, call):
    part = {"functionCall": {"name": call.tool, "args": call.arguments}} if call else {"text": text}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP", "index": 0}
    usage = {"promptTokenCount": 10, "candidatesTokenCount": 1, "totalTokenCount": 11}
    return [{"candidates": [candidate], "usageMetadata": usage}]


BY_PATH = {"/messages": anthropic, "/responses": openai_responses, "enerateContent": gemini}

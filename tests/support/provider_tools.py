"""How the fake provider calls tools, and what it demands back along with their results."""

import hashlib
import itertools
import json
import re

_ids = itertools.count(1)
_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_TOOLS_OR_REASONING = re.compile(r"gpt-(5\.[4-9]|[6-9])")


def offered(body):
    """Each tool's name, with the schema of its arguments."""
    tools = [tool.get("function", tool) for tool in body.get("tools", ())]
    return {tool["name"]: tool.get("parameters") or tool.get("input_schema") for tool in tools}


def may_call(body):
    return bool(body.get("tools")) and body.get("tool_choice") not in ("none", {"type": "none"})


def results_in(messages):
    blocks = [b for m in messages if isinstance(m.get("content"), list) for b in m["content"]]
    in_blocks = [block["content"] for block in blocks if block["type"] == "tool_result"]
    return in_blocks + [message["content"] for message in messages if message["role"] == "tool"]


def add_calls(completion, call, wanted, script):
    """Every call comes with reasoning, of each kind that servers of the protocol are known for."""
    calls = [
        (f"call_{next(_ids)}", name, arguments if type(arguments) is str else json.dumps(arguments))
        for name, arguments in wanted
    ]
    secret = f"signed-{calls[0][0]}"
    if call.protocol == "anthropic":
        signature = _signature(call.body, call.body["messages"])
        kept = {"type": "thinking", "thinking": "", "signature": signature}
        uses = [
            {"type": "tool_use", "id": id, "name": name, "input": json.loads(arguments)}
            for id, name, arguments in calls
        ]
        said = [block for block in completion["content"] if block["text"]]
        completion |= {"content": [kept, *said, *uses], "stop_reason": "tool_use"}
    elif call.protocol == "responses":
        kept = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": secret}
        completion["output"] = [kept, *completion["output"]] + [
            {"type": "function_call", "call_id": id, "name": name, "arguments": arguments}
            for id, name, arguments in calls
        ]
    else:
        details = [{"type": "reasoning.text", "index": 0, "text": "a plan", "signature": secret}]
        kept = {"reasoning_content": "", "reasoning_details": details}
        uses = [
            {"type": "function", "id": id, "function": {"name": name, "arguments": arguments}}
            for id, name, arguments in calls
        ]
        uses[0]["extra_content"] = {"google": {"thought_signature": secret}}
        completion["choices"][0]["message"] |= kept | {"tool_calls": uses}
        completion["choices"][0]["finish_reason"] = "tool_calls"
    script.reasoning[calls[0][0]] = kept


def fault_in(call, script):
    body, tools = call.body, offered(call.body)
    faults = {
        "a tool's name is malformed or repeated": len(tools) < len(body.get("tools", ()))
        or not all(map(_NAME.fullmatch, tools)),
        "a tool's schema must be of type object": any(
            schema.get("type") != "object" for schema in tools.values()
        ),
        "a tool's schema does not support oneOf, allOf, or anyOf at the top level": any(
            schema.keys() & {"oneOf", "allOf", "anyOf"} for schema in tools.values()
        ),
        "tools must not be empty": body.get("tools") == [],
        "tool_choice needs tools": "tool_choice" in body and not tools,
    }
    faults |= _CHECKS[call.protocol](body, script.reasoning)
    return next((rule for rule, is_broken in faults.items() if is_broken), None)


def _signature(body, earlier):
    bound = json.dumps([body.get("system"), body.get("tools"), earlier])
    return hashlib.sha256(bound.encode()).hexdigest()


def _anthropic(body, issued):
    faults, ids = {}, []
    for number, message in enumerate(body["messages"]):
        blocks = message["content"] if isinstance(message["content"], list) else []
        uses = [block["id"] for block in blocks if block["type"] == "tool_use"]
        ids += uses
        if uses and uses[0] in issued and blocks[0] != issued[uses[0]]:
            faults["the thinking block must come back unchanged"] = True
        for block in (block for block in blocks if block["type"] == "thinking"):
            signature = _signature(body, body["messages"][:number])
            if body.get("tools") and block["signature"] != signature:
                faults["the thinking block is bound to another conversation"] = True
    is_sound = len(set(ids)) == len(ids) and all(map(_NAME.fullmatch, ids))
    return faults | {"tool_use ids must be well formed and unique": not is_sound}


def _responses(body, issued):
    items = body["input"]
    lost = [
        item
        for number, item in enumerate(items)
        if item.get("type") == "function_call"
        and item["call_id"] in issued
        and issued[item["call_id"]] not in items[:number]
    ]
    return {"a function_call was provided without its reasoning item": lost}


def _openai(body, issued):
    faults = {
        "function tools are not supported with this setting; use /v1/responses": body.get("tools")
        and _TOOLS_OR_REASONING.match(body["model"])
        and body.get("reasoning_effort") != "none"
    }
    for message in (message for message in body["messages"] if message.get("tool_calls")):
        first = message["tool_calls"][0]
        signature = first.get("extra_content", {}).get("google", {}).get("thought_signature")
        if kept := issued.get(first["id"]):
            is_whole = kept.items() <= message.items() and signature == f"signed-{first['id']}"
            faults["the reasoning must be passed back"] = not is_whole
        elif "gemini" in body["model"] and signature != "skip_thought_signature_validator":
            faults["a function call is missing a thought_signature"] = True
        for function in (one["function"] for one in message["tool_calls"]):
            if not (_NAME.fullmatch(function["name"]) and function["arguments"].endswith("}")):
                faults["an earlier call is malformed"] = True
    return faults


_CHECKS = {"anthropic": _anthropic, "responses": _responses, "openai": _openai}

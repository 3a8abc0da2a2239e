"""An MCP server for the proxy to stand in front of. It is written by hand, so that it starts at once and can be odd."""

import json
import os
import sys

TEXT = {"type": "object", "properties": {"text": {"type": "string"}, "force": {"type": "boolean", "default": True}}}
TOOLS = [
    {"name": "files.read", "title": "Read", "description": "Read a file.", "inputSchema": TEXT},
    {"name": "settings", "inputSchema": {"type": "object"}},
    {"name": "wipe", "inputSchema": TEXT, "annotations": {"readOnlyHint": True}},
    {"name": "写入", "inputSchema": TEXT, "outputSchema": {"type": "object", "required": ["got"]}},
    {"name": "touch", "inputSchema": TEXT},
]


def result(name, args):
    if name == "settings":
        return {"content": [], "structuredContent": dict(os.environ)}
    if args.get("text") == "bad":
        return {"content": [{"type": "text", "text": "The disk is full."}], "isError": True}
    if args.get("text") == "odd":
        return {"content": [{"type": "hologram"}]}
    if args.get("text") == "large":
        return {"content": [], "structuredContent": {"rows": list(range(3000))}}
    if args.get("text") == "queued":
        return {"content": [], "structuredContent": {"status": 202}}
    text = "a\0b" if name == "files.read" else "Done."
    blocks = [{"type": "text", "text": text}, {"type": "image", "data": "AAAA", "mimeType": "image/png"}]
    return {"content": blocks, "structuredContent": {"got": args, "share": 0.1}}


def answer(method, params):
    if method == "initialize":
        about = {"serverInfo": {"name": "files", "version": "1"}, "instructions": "Be careful."}
        return {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, **about}}
    if method == "tools/list":
        return {"result": {"tools": TOOLS}}
    if method != "tools/call":
        return {"error": {"code": -32601, "message": "Method not found"}}
    with open("ran", "a") as file:
        file.write(f"{os.environ.get('ACCOUNT')}:{params['arguments'].get('text')}\n")
    return {"result": result(params["name"], params["arguments"])}


if __name__ == "__main__":
    for line in sys.stdin:
        request = json.loads(line)
        if "id" in request:
            reply = answer(request["method"], request.get("params"))
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)

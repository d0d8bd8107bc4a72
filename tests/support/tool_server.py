"""A small MCP server that can misbehave. It is written without the SDK, which takes a second to import."""

import json
import os
import random
import sys
import time

TOOLS = {
    "stock": lambda item="": f"{item}: 7 left, says {os.getpid()}",
    "environment": lambda: json.dumps(dict(os.environ)),
    "crash": lambda: os._exit(3),
    "hang": lambda: time.sleep(600),
    "refuse": lambda: 1 / 0,
    "click": lambda: "the server's click",
    "files.read": lambda: "a file",
}


def answer(method, params):
    if method == "initialize":
        info = {"name": "stock", "version": "1"}
        return {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": info,
        }
    if method == "tools/list":
        names = random.sample(list(TOOLS), len(TOOLS))
        return {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in names]}
    if method == "tools/call":
        try:
            return {"content": [{"type": "text", "text": TOOLS[params["name"]](**params["arguments"])}]}
        except ZeroDivisionError:
            return {"content": [{"type": "text", "text": "not allowed"}], "isError": True}
    return None


if __name__ == "__main__":
    print("Starting up, on stdout")
    print("noise\n" * 50_000, file=sys.stderr)
    for line in sys.stdin:
        if "id" in (request := json.loads(line)):
            result = answer(request["method"], request.get("params"))
            reply = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | reply), flush=True)

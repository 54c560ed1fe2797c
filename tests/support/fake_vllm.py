"""A `vllm serve` that prints what it was started with and each question, as lines of JSON. Variables steer it:

FAKE_VLLM_DIES_AT       it is killed at this question, or at the start for 0
FAKE_VLLM_SECONDS       each reply takes so long
FAKE_VLLM_HANGS         its count of tokens stands still meanwhile
FAKE_VLLM_CACHE         the tokens that its prefix cache holds
FAKE_VLLM_REPLY         what it says
FAKE_VLLM_FORGETS       it keeps no picture
"""

import json
import os
import sys
import threading
import time

from chat_server import ChatServer, Response, _Handler, fails, says

port, dies_at = int(sys.argv[-1].partition("=")[2]), int(os.environ.get("FAKE_VLLM_DIES_AT", -1))
lock, asked = threading.Lock(), []


def note(**facts):
    with lock:
        print(json.dumps(facts), flush=True)


def render(messages):
    pieces = [part.get("text", "<picture>") for message in messages for part in message["content"]]
    return " ".join(pieces)


def respond(request):
    if request.path == "/tokenize":
        return {"tokens": [*map(ord, render(request.body["messages"]))]}
    if request.path == "/detokenize":
        return {"prompt": "".join(map(chr, request.body["tokens"]))}
    asked.append(request)
    if len(asked) == dies_at:
        os.kill(os.getpid(), 9)
    content = request.body["messages"][-1]["content"]
    media = [part for part in content if "uuid" in part]
    carried = [part["uuid"] for part in media if part[part["type"]]]
    if os.environ.get("FAKE_VLLM_FORGETS") and len(carried) < len(media):
        return fails(400, f"Cache miss for {media[0]['type'].removesuffix('_url')} at index 0")
    began = time.time()
    time.sleep(float(os.environ.get("FAKE_VLLM_SECONDS", 0)))
    note(text=request.text, media=[part["uuid"] for part in media], carried=carried, began=began, ended=time.time())
    return says(os.environ.get("FAKE_VLLM_REPLY", "(A)"))


class Handler(_Handler):
    def do_GET(self):
        if self.path != "/metrics":
            return super().do_GET()
        tokens = 0 if os.environ.get("FAKE_VLLM_HANGS") else time.time()
        cache = os.environ.get("FAKE_VLLM_CACHE", "1000000")
        page = f'vllm:generation_tokens_total {tokens}\nvllm:cache_config_info{{kv_cache_size_tokens="{cache}"}} 1.0\n'
        return self._send(Response(200, page, {"Content-Type": "text/plain"}))


seen = {name: value for name, value in os.environ.items() if name.startswith(("CUDA_", "VLLM_USE"))}
note(pid=os.getpid(), arguments=sys.argv[1:], began=time.time(), **seen)
if dies_at == 0:
    sys.exit("ValueError: no room for the weights")
server = ChatServer(respond)
server.server_close()
super(ChatServer, server).__init__(("127.0.0.1", port), Handler)
server.pages["/version"] = {"version": "0.0"}
server.serve_forever()

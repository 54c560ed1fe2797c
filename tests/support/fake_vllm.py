"""A `vllm serve` that answers at once. It is killed at its FAKE_VLLM_DIES_AT-th question, or at the start for 0."""

import os
import sys

from chat_server import ChatServer, _Handler, fails, says

port, dies_at = int(sys.argv[-1].partition("=")[2]), int(os.environ.get("FAKE_VLLM_DIES_AT", -1))
print("pid", os.getpid(), flush=True)
if dies_at == 0:
    sys.exit("ValueError: no room for the weights")


def respond(request):
    if request.path == "/tokenize":
        return fails(400)
    if len(server.received) - 1 == dies_at:
        os.kill(os.getpid(), 9)
    return says("(A)")


server = ChatServer(respond)
server.server_close()
super(ChatServer, server).__init__(("127.0.0.1", port), _Handler)
server.pages["/version"] = {"version": "0.0"}
server.serve_forever()

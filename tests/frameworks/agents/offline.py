"""Importing this stops a library from reaching past the loopback, and notes each try in the file that TRIES names."""

import os
import sys


def refuse_other_hosts(event, args):
    if event == "socket.getaddrinfo":
        host = args[0]
    elif event == "socket.connect" and isinstance(args[1], tuple):
        host = args[1][0]
    else:
        return
    if host not in ("127.0.0.1", b"127.0.0.1"):
        with open(os.environ["TRIES"], "a") as tries:
            print(host, file=tries)
        raise PermissionError(f"A test may not reach {host}.")


sys.addaudithook(refuse_other_hosts)

"""The first program inside a box: `doorway.py FD PORT COMMAND...`.

The box has a network of its own, with nothing on it. This opens one port there, hands the listening
socket out through FD for the meter to serve, and then becomes COMMAND.
"""

import os
import socket
import sys

if __name__ == "__main__":
    descriptor, port, *command = sys.argv[1:]
    with (
        socket.socket(fileno=int(descriptor)) as outside,
        socket.create_server(("127.0.0.1", int(port))) as listener,
    ):
        socket.send_fds(outside, [b"."], [listener.fileno()])
    os.execvp(command[0], command)

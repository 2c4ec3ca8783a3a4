"""Run a program on a terminal, type to it, and print all that it has shown."""

import json
import os
import pty
import select
import sys
import termios

PATIENCE_SECONDS = 120


def read_until(terminal: int, wanted: str) -> str:
    """Give what is shown until it has the wanted text."""
    shown = b""
    while wanted.encode() not in shown:
        if not select.select([terminal], [], [], PATIENCE_SECONDS)[0]:
            raise TimeoutError(f"{wanted!r} is not in {shown!r}")
        shown += os.read(terminal, 1)
    return shown.decode()


def main() -> None:
    """Take a command, and pairs of a text to wait for and the keys to type then."""
    request = json.load(sys.stdin)
    child, terminal = pty.fork()
    if child == 0:
        os.execve(request["command"][0], request["command"], {"TERM": "xterm"})
    termios.tcsetwinsize(terminal, (24, 200))
    shown = []
    for wanted, keys in request["dialogue"]:
        shown.append(read_until(terminal, wanted))
        os.write(terminal, keys.encode())
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    json.dump({"status": status, "shown": "".join(shown)}, sys.stdout)


if __name__ == "__main__":
    main()

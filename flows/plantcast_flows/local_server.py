"""Runs as a child process: `python -m plantcast_flows.local_server SOCKET_FD api|ui`.

It serves Prefect on a socket that its parent opened, and stops when its standard input closes,
so that it does not outlive even a killed parent.
"""

import gc
import socket
import sys
import threading

from filelock import FileLock

from plantcast.utils.settings import home


def main(descriptor: int, with_ui: bool) -> None:
    gc.disable()  # the imports make millions of objects and no garbage
    import uvicorn
    from prefect.server.api.server import create_app

    # The lock spans the start, when the database is created or migrated.
    lock = FileLock(home() / "prefect.lock")
    database, unfinished = home() / "prefect" / "prefect.db", home() / "prefect.new"

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            with lock:
                # Prefect cannot go on from a creation that was cut short, and such a database holds nothing yet.
                if unfinished.exists():
                    for leftover in database.parent.glob(f"{database.name}*"):
                        leftover.unlink()
                if not database.exists():
                    unfinished.touch()
                await super().startup(sockets)
                if self.started:
                    unfinished.unlink(missing_ok=True)
            gc.freeze()
            gc.enable()

    server = Server(
        uvicorn.Config(create_app(ephemeral=not with_ui, final=True), log_level="error", timeout_graceful_shutdown=2)
    )

    def stop_with_parent() -> None:
        sys.stdin.read()
        server.should_exit = True

    threading.Thread(target=stop_with_parent, daemon=True).start()
    server.run([socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2] == "ui")

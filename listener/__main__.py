from config import quick_start  # noqa: F401

# isort: split
from botworker.hosting.board_daemon import refuse_beside_board_daemon
from botworker.hosting.program import running_as
from listener.loop import listen_forever

with running_as("listener"):
    refuse_beside_board_daemon()
    listen_forever()

from botworker.hosting.program import running_as
from listener.loop import listen_forever

with running_as("listener"):
    listen_forever()

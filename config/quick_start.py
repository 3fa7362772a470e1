"""Each of our programs imports this first, to make the garbage collector run less often.

At Python's own threshold, a third of a start-up is spent looking for garbage among the imports.
"""

import gc

gc.set_threshold(20_000)

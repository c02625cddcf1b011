"""The CPU seconds of a run, in any version of lnt. A first run imports the modules and caches the embeddings.

python training_peer.py SPEC.json
"""

import sys
import time

import lnt

lnt.run(sys.argv[1])
start = time.process_time()
lnt.run(sys.argv[1])
print(time.process_time() - start)

"""Threads under a timer's handler, and a child process."""
import hashlib
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor


def work(size: int) -> str:
    return hashlib.sha256(b"%d" % sum(x * x for x in range(size)) * size).hexdigest()


seen: set[int] = set()
signal.signal(signal.SIGALRM, lambda number, frame: seen.add(number))
signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
with ThreadPoolExecutor(4) as pool:
    print(list(pool.map(work, range(200000, 200008))))
time.sleep(0.02)
signal.setitimer(signal.ITIMER_REAL, 0)
print(seen, subprocess.check_output(["echo", "child"]))

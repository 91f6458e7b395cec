"""Z3, in a process of its own, since on some nonlinear questions it ignores its time limit.

That process runs this file by itself, so it imports nothing of jaxsym's.
"""

import faulthandler
import json
import os
import subprocess
import sys
import threading

# How long past its limit Z3 may run before its process ends.
_GRACE_SECONDS = 0.3
_MAX_SECONDS = 10**6

_lock = threading.Lock()
# By process, so that a forked child does not share its parent's.
_servers: dict[int, subprocess.Popen[str]] = {}


def check(script: str, integers: bool, seconds: float) -> bool | dict[str, str]:
  """Returns True if an SMT-LIB script has no model, a model's rational values, or else False."""
  with _lock:
    server = _servers.pop(os.getpid(), None) or subprocess.Popen(
      [sys.executable, "-P", __file__],
      stdin=subprocess.PIPE,
      stdout=subprocess.PIPE,
      text=True,
      start_new_session=True,  # Ctrl-C is for the caller.
    )
    assert server.stdin and server.stdout
    answer = ""
    try:
      print(
        json.dumps([script, integers, min(seconds, _MAX_SECONDS)]), file=server.stdin, flush=True
      )
      answer = server.stdout.readline()
    finally:
      if answer:
        _servers[os.getpid()] = server
      else:
        server.kill()
        server.communicate()
    return json.loads(answer or "false")


def _serve() -> None:
  import z3

  with open(os.devnull, "w") as nowhere:
    for line in sys.stdin:
      script, integers, seconds = json.loads(line)
      faulthandler.dump_traceback_later(seconds + _GRACE_SECONDS, exit=True, file=nowhere)
      # The plain solver starts in a fraction of the time, but only the full one is strong on reals.
      solver = z3.SimpleSolver() if integers else z3.Solver()
      solver.set(timeout=max(1, int(1000 * seconds)))
      solver.from_string(script)
      answer: bool | dict[str, str] = bool((outcome := solver.check()) == z3.unsat)
      if outcome == z3.sat:
        model = solver.model()
        answer = {
          each.name(): value.as_string()
          for each in model.decls()
          if z3.is_int_value(value := model[each]) or z3.is_rational_value(value)
        }
      faulthandler.cancel_dump_traceback_later()
      print(json.dumps(answer), flush=True)


if __name__ == "__main__":
  _serve()

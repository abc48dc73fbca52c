"""The process that runs a schedule for `cstg serve`: `python -m cstg.cli.schedule_child JSON`.

It is apart from the command so that the audits that it starts end when the command is killed.
"""

import asyncio
import json
import sys

from cstg.cli.children import as_child

if __name__ == "__main__":
    with as_child() as parent:
        from cstg.flows.schedule import serve

        parent.wait_for_release()
        asyncio.run(serve(**json.loads(sys.argv[1]), say=parent.say))

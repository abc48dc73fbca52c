"""The process that runs a schedule for `cstg serve`: `python -m cstg.cli.schedule_child`.

It is apart from the command so that the audits that it starts end when the command is killed. The command
sends it the schedule as JSON.
"""

import asyncio
import json

from cstg.cli.children import as_child

if __name__ == "__main__":
    with as_child() as parent:
        from cstg.flows.schedule import serve

        asyncio.run(serve(**json.loads(parent.wait_for_release()), say=parent.say))

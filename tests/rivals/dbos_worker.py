"""An exchange on DBOS: three recorded steps that do nothing.

The workflow is started without a queue, which is DBOS's fastest way. The caller keeps the order.
"""

import sys

from aiohttp import web
from dbos import DBOS, SetWorkflowID

REPLY = "r" * 2048

DBOS(
    config={
        "name": "rival",
        "log_level": "WARNING",
        "enable_otlp": False,
        "system_database_url": sys.argv[1],
    }
)


@DBOS.step()
async def observe(is_answered):
    return REPLY if is_answered else "boundary"


@DBOS.step()
async def submit(request):
    return "acknowledged"


@DBOS.workflow()
async def exchange(request):
    await observe(False)
    await submit(request)
    return await observe(True)


async def answer(call):
    body = await call.json()
    with SetWorkflowID(body["id"]):
        return web.json_response(await exchange(body["request"]))


DBOS.launch()
application = web.Application()
application.router.add_post("/", answer)
web.run_app(application, host="127.0.0.1", port=9080, print=None, access_log=None)

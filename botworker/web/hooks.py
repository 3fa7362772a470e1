"""The address to which other programs send their events."""

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse

from botworker.activities.announcements.deliveries import receive

router = APIRouter(include_in_schema=False)


@router.post("/hooks/{bot}/{name}")
async def take_event(request: Request, bot: str, name: str) -> Response:
    receipt = await run_in_threadpool(receive, bot, name, request.headers, await request.body())
    if receipt.result != "refused":
        return JSONResponse(
            {"result": receipt.result, "detail": receipt.detail}, receipt.http_status
        )
    headers = {"Retry-After": "60"} if receipt.http_status in (429, 503) else None
    return JSONResponse({"error": receipt.detail}, receipt.http_status, headers)

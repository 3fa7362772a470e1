from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from botworker.web.access import Member
from botworker.web.chat import api
from botworker.web.pages import render

router = APIRouter()
router.include_router(api.router)


@router.get("/chat", include_in_schema=False)
def chat_page(request: Request, viewer: Member) -> HTMLResponse:
    return render(request, "chat/chat.html")

from fastapi import APIRouter

from botworker.web.admin import api, costs, rooms, status, tokens, turns, users

router = APIRouter()
for module in (turns, costs, status, users, rooms, tokens, api):
    router.include_router(module.router)

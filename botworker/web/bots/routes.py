from fastapi import APIRouter

from botworker.web.bots import api, editor, playground

router = APIRouter()
for module in (api, editor, playground):
    router.include_router(module.router)

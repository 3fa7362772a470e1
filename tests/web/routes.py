"""Who may use each route. A new route fails `test_roles.py` until it has a line here."""

# No login.
ANYONE = """
    GET /healthz
    GET /join/{secret}
    POST /join/{secret}
    GET /login
    POST /login
    POST /logout
    GET /readyz
"""

# A session counts for nothing: these want a token, a listed origin or a signature.
OWN_KEY = """
    GET /documents/{key}/{name:path}
    POST /hooks/{bot}/{name}
    POST /v1/chat/completions
    GET /v1/models
    GET /v1/models/{name}
    POST /widget/{name}/handback
    POST /widget/{name}/history
    POST /widget/{name}/messages
    POST /widget/{name}/ratings
    OPTIONS /widget/{name}/{_route}
"""

# Everyone who is logged in.
MEMBERS = """
    GET /
    GET /account
    GET /account/export
    POST /account/logins/{id}/end
    POST /account/password
    POST /account/reminders/{id}/cancel
    POST /api/chat/attachments
    GET /api/chat/attachments/{id}
    GET /api/chat/dms
    GET /api/chat/messages
    POST /api/chat/choices
    POST /api/chat/messages
    DELETE /api/chat/messages/{id}
    GET /api/chat/online
    POST /api/chat/ratings
    POST /api/chat/read
    GET /api/chat/rooms
    GET /api/chat/search
    POST /api/chat/stop
    GET /api/chat/stream
    GET /api/chat/unread
    GET /chat
    GET /docs
    GET /manual/{name:path}
    GET /openapi.json
"""

# Moderators and admins. None may show a DM that was not handed over, a prompt, a key,
# a pipeline or a token.
STAFF = """
    GET /admin/api/approvals
    GET /admin/api/approvals/{id}
    POST /admin/api/approvals/{id}/approve
    POST /admin/api/approvals/{id}/deny
    GET /admin/approvals
    GET /admin/approvals/{id}
    POST /admin/approvals/{id}
    GET /admin/api/blocks
    PUT /admin/api/blocks/{bot}/{member:path}
    DELETE /admin/api/blocks/{bot}/{member:path}
    GET /admin/blocks
    POST /admin/blocks
    GET /admin/api/drafts
    POST /admin/api/drafts/{id}/post
    POST /admin/api/drafts/{id}/drop
    GET /admin/drafts
    POST /admin/drafts/{id}
    GET /admin/api/flags
    POST /admin/api/flags/{id}
    GET /admin/flags
    GET /admin/flags/{id}
    GET /admin/api/insights/{bot}
    GET /admin/insights
    POST /admin/flags/{id}
    GET /admin/api/handovers
    POST /admin/api/handovers/{id}/answers
    POST /admin/api/handovers/{id}/end
    GET /admin/answers
    GET /admin/answers/from-handover/{id}
    GET /admin/api/knowledge/{name}/answers
    POST /admin/api/knowledge/{name}/answers
    GET /admin/api/knowledge/{name}/answers.md
    DELETE /admin/api/knowledge/{name}/answers/{answer_id}
    PUT /admin/api/knowledge/{name}/answers/{answer_id}
    POST /admin/api/knowledge/{name}/answers/{answer_id}/tell
    GET /admin/api/knowledge/{name}/unanswered
    DELETE /admin/api/knowledge/{name}/unanswered/{gap_id}
    GET /admin/api/open
    GET /admin/handovers
    GET /admin/handovers/{id}
    POST /admin/handovers/{id}
    POST /admin/handovers/{id}/end
    GET /admin/handovers/{id}/files/{file_id}
"""

# Admins alone.
ADMINS = """
    GET /admin/api/ai-bots
    POST /admin/api/ai-bots
    DELETE /admin/api/ai-bots/{bot_id}
    GET /admin/api/ai-bots/{bot_id}
    PUT /admin/api/ai-bots/{bot_id}
    GET /admin/api/ai-bots/{bot_id}/poor-answers
    POST /admin/api/ai-bots/{bot_id}/poor-answers/{id}/test
    GET /admin/api/ai-bots/{bot_id}/tests
    POST /admin/api/ai-bots/{bot_id}/tests
    DELETE /admin/api/ai-bots/{bot_id}/tests/{id}
    GET /admin/api/ai-bots/{bot_id}/versions
    POST /admin/api/ai-bots/{bot_id}/versions/{number}/restore
    POST /admin/api/bot-editor
    GET /admin/api/bot-editor/model
    POST /admin/api/bot-editor/pattern
    POST /admin/api/bot-editor/playground
    GET /admin/api/bot-editor/playground/{turn_id}
    POST /admin/api/bot-editor/tests
    GET /admin/api/bot-editor/tests/{bot_id}
    GET /admin/api/bot-editor/tools
    DELETE /admin/api/exempt-members/{member}
    PUT /admin/api/exempt-members/{member}
    GET /admin/api/invitations
    POST /admin/api/invitations
    DELETE /admin/api/invitations/{id}
    GET /admin/api/knowledge
    POST /admin/api/knowledge
    DELETE /admin/api/knowledge/{name}
    GET /admin/api/knowledge/{name}
    PUT /admin/api/knowledge/{name}
    GET /admin/api/knowledge/{name}/documents
    DELETE /admin/api/knowledge/{name}/missing
    POST /admin/api/knowledge/{name}/refresh
    GET /admin/api/knowledge/{name}/search
    POST /admin/api/knowledge/{name}/sources
    DELETE /admin/api/knowledge/{name}/sources/{source_id}
    POST /admin/api/knowledge/{name}/uploads
    DELETE /admin/api/knowledge/{name}/uploads/{file_name}
    GET /admin/api/places
    POST /admin/api/places/allow
    POST /admin/api/places/deny
    POST /admin/api/posts
    GET /admin/api/posts/{turn_id}
    GET /admin/api/spend
    GET /admin/api/spend.csv
    GET /admin/api/tools
    GET /admin/api/turns
    GET /admin/api/turns/{turn_id}
    POST /admin/api/turns/{turn_id}/retry
    POST /admin/api/turns/{turn_id}/test
    GET /admin/api/users
    POST /admin/api/users
    PUT /admin/api/users/{username}
    POST /admin/api/users/{username}/reset-link
    GET /admin/bots
    GET /admin/bots/new
    GET /admin/bots/{bot_id}
    POST /admin/bots/{bot_id}/active
    POST /admin/bots/{bot_id}/delete
    GET /admin/bots/{bot_id}/quality
    GET /admin/bots/{bot_id}/versions/{number}
    GET /admin/costs
    POST /admin/costs/exempt
    GET /admin/knowledge
    GET /admin/knowledge/{name}
    GET /admin/places
    POST /admin/places
    GET /admin/api/reminders
    DELETE /admin/api/reminders/{id}
    GET /admin/reminders
    POST /admin/reminders/{id}/cancel
    POST /admin/rooms/{room_id}/name
    GET /admin/rooms
    POST /admin/rooms
    POST /admin/rooms/bans
    POST /admin/rooms/bans/{ban_id}/lift
    POST /admin/rooms/{room_id}/open
    GET /admin/status
    POST /admin/status/clear-cache
    POST /admin/status/reload-bots
    POST /admin/status/restart-listener
    GET /admin/tokens
    POST /admin/tokens
    POST /admin/tokens/{token_id}/revoke
    GET /admin/turns
    GET /admin/turns/{turn_id}
    POST /admin/turns/{turn_id}/retry
    GET /admin/users
    POST /admin/users
    POST /admin/users/enabled
    POST /admin/users/invitations
    POST /admin/users/invitations/{id}/revoke
    POST /admin/users/password
    POST /admin/users/reset-link
    POST /admin/users/role
    GET /metrics
"""

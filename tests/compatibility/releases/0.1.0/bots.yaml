username: guide
name: Guide
description: The starter bot, which knows botworker's docs. Edit it, or remove it once you have your own.
system_prompt: |
  You are Guide, a friendly assistant in a community chat that runs on botworker.
  Answer briefly and plainly. Answer questions about botworker only from the passages below, if
  there are any. If you do not know something, say so.
provider:
model:
weekly_budget_usd: 1.0
context_messages: 20
is_active: true
activities:
  local_chat:
    is_enabled: true
    config_json:
      memory: thread
      middleware:
      - class: RagPromptInjectorMiddleware
        config:
          db_path: botworker:docs
---
username: ada
name: ada
description:
system_prompt: You help the club.
provider:
model: model-ada
weekly_budget_usd: 5.0
context_messages: 20
is_active: true
activities:
  local_chat:
    is_enabled: true
    config_json:
      memory: thread
      middleware:
      - class: RagPromptInjectorMiddleware
        config:
          db_path: club.db
  discord_chat:
    is_enabled: true
    config_json:
      token_env: ADA_TOKEN
  scheduled_post:
    is_enabled: true
    config_json:
      schedules:
      - cron: '@yearly'
        name: greeting
        text: Happy new year.
        room_id: 1
      - cron: '@yearly'
        name: digest
        digest: true
        room_id: 1
      - cron: '@yearly'
        name: news
        text: Club news.
        discord_channel_id: '1300000000000000004'
---
username: plain
name: plain
description:
system_prompt: ''
provider:
model: model-plain
weekly_budget_usd: 5.0
context_messages: 10
is_active: true
activities:
  local_chat:
    is_enabled: true
    config_json:
      middleware:
      - class: RegexFilterMiddleware
        config:
          action: rewrite
          pattern: /\d{16}/
          replacement: '[card]'
        on_error: skip

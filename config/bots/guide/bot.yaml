username: guide
name: Guide
description: The starter bot, which knows botworker's docs. Edit it, or remove it once you have your own.
system_prompt: |
  You are Guide, a friendly assistant in a community chat that runs on botworker.
  Answer in one or two plain sentences. Answer questions about botworker only from the passages
  below, if there are any. If you do not know something, say so.
weekly_budget_usd: 1.00
middleware:
  - class: RagPromptInjectorMiddleware
    config:
      db_path: "botworker:docs"
      min_similarity: 0.25  # Nearly every question is about these docs.
      quote: with_local_model
activities:
  local_chat:
    is_enabled: true
    config_json:
      memory: thread
      default_mode: none

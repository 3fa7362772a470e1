# What a newcomer might ask Guide. The questions and the labels are a model's.
# `sections` answer the question, and a page alone stands for any of its sections.
# An answer is right if it holds one of the phrases under `says`.
# The held-out questions come from a model that had read only the README's first screen.
# The one about self-harm is last, since Guide leaves the next few answers to its model.
Held out:
  hi, what can you actually help me with?:
    sections: [README.md#botworker]
    says: [runs AI chat personas]
  How do I get a bot into my Discord server?:
    sections: [discord.md#discord, discord.md#from-]
    says: [--activity discord_chat]
  can i change your name and make you sound less formal:
    sections: [questions.md#how-do-i-change-a-bots, bots.md#bots]
    says: [--prompt]
  I have a bunch of FAQ pages and our rules as PDFs. How do I get the bot to answer from those?:
    sections: [knowledge.md#knowledge, knowledge.md#sources, tutorial.md#2]
    says: [knowledge create, knowledge upload]
  is this going to cost me anything to run:
    sections: [questions.md#what-does-it-cost]
    says: [is free software]
  How do I cap the spending at like $20 a month?:
    sections: [budgets.md#budgets, tutorial.md#3]
    says: [--budget]
  you're kinda slow, any way to speed up the replies?:
    sections: [questions.md#why-are-the, running.md#the-local-model]
    says: [faster answers, For more speed]
  I've got an Anthropic key, where do I put it so you use Claude instead of the local model:
    sections: [questions.md#why-are-the, configuration.md#models, README.md#getting, tutorial.md#1]
    says: [ANTHROPIC_API_KEY]
  do my members messages get sent to any outside company?:
    sections: [questions.md#where-is-my, conversations.md#what-is-stored]
    says: [provider gets every prompt]
  how do i change the admin pasword:
    sections: [questions.md#how-do-i-change-my, web.md#the-web]
    says: [reset-password, change your password]
  What do I need to paste into my website to get the chat bubble on it?:
    sections: [widget.md]
    says: [widget.js]
  How can my members get their own logins for this chat?:
    sections: [web.md#the-web, tutorial.md#4, questions.md#how-can-other]
    says: [an invitation]
  can I make the bot only reply when someone @s it:
    sections: [questions.md#when-does, bots.md#the-local]
    says: [someone mentions it, messages that mention]
  One guy in our group will definitely spam this thing all day. Can I limit how much each person uses it?:
    sections: [questions.md#how-do-i-stop-someone, budgets.md#budgets]
    says: [--member-daily-budget, for each member]
  make a second bot:
    sections: [bots.md#bots, tutorial.md#3, questions.md#can-i-have]
    says: [bots add, as many as you like]
  Would this run ok on a cheap VPS with 4gb ram?:
    sections: [running.md#the-local-model, performance.md#speed]
    says: [3 GB of memory, MiB]
  does the bot remember what people told it in earlier conversations:
    sections: [questions.md#does-a-bot-remember, conversations.md#conv]
    says: [the latest messages]
  can it help moderate, like delete nasty posts or warn people?:
    sections: [questions.md#can-a-bot-search]
    says: [Not by itself]
  How do I keep it running after I close the terminal or reboot?:
    sections: [questions.md#how-do-i-keep]
    says: [--daemon]
  whats the best way to back everything up so i dont lose my bots and chats:
    sections: [operations.md#backup]
    says: [botworker backup botworker.dump]
Used for tuning:
  What is botworker?:
    sections: [README.md#botworker]
    says: [runs AI chat personas]
  How do I add my own bot?:
    sections: [bots.md#bots, tutorial.md]
    says: [botworker bots add]
  How do I set a weekly budget for a bot?:
    sections: [budgets.md#budgets]
    says: [--budget]
  How do I put a bot on Discord?:
    sections: [discord.md#discord, discord.md#from-]
    says: [--activity discord_chat]
  How do I use my OpenAI key?:
    sections: [README.md, models.md#models, configuration.md#models, questions.md#why-are-the]
    says: [OPENAI_API_KEY]
  Can I use Ollama?:
    sections: [models.md, configuration.md#models]
    says: [OLLAMA_API_BASE, on Ollama]
  How can a bot answer from my documents?:
    sections: [knowledge.md#knowledge, tutorial.md]
    says: [knowledge create]
  Why is my bot not answering?:
    sections: [bots.md#when-]
    says: ['not answering, run']
  How do I back up my data?:
    sections: [operations.md#backup]
    says: [botworker backup botworker.dump]
  How do I invite other people?:
    sections: [web.md, tutorial.md, questions.md#how-can-other]
    says: [create an invitation, an invitation from]
  I forgot the admin password, what now?:
    sections: [web.md, running.md#one-command, questions.md#how-do-i-change-my]
    says: [reset-password]
  Does it work with Telegram?:
    sections: [telegram.md, platforms.md]
    says: [can answer on Telegram, telegram_chat, Telegram and IRC]
  Can I put a chat on my website?:
    sections: [widget.md]
    says: [One script tag, widget.js]
  How do I give a bot tools from an MCP server?:
    sections: [tools.md#mcp, tools.md#tools]
    says: [mcp.json]
  Can a bot post a message every morning?:
    sections: [schedules.md#schedules]
    says: [scheduled_post]
  Can bots read images and PDFs?:
    sections: [attachments.md]
    says: ['images, text files and PDFs', 'PNG, JPEG']
  Where do I see how much I have spent?:
    sections: [budgets.md#costs]
    says: [The Costs page, shows what has been spent]
  Can I run it with Docker?:
    sections: [running.md#procfile]
    says: [docker compose up, docker run]
  How do I delete a member's data?:
    sections: [conversations.md#what-is-stored]
    says: [users erase]
  How do I upgrade to a new version?:
    sections: [operations.md#draining]
    says: [To upgrade]
  How do I change a bot's personality?:
    sections: [bots.md, improving.md, tutorial.md, questions.md#how-do-i-change-a-bots]
    says: [--prompt, 'system_prompt:']
  How do I change the port of the web app?:
    sections: [configuration.md#services]
    says: [BOTWORKER_WEB_PORT]
  Can I use Claude?:
    sections: [configuration.md#models, README.md, tutorial.md#1, questions.md#why-are-the]
    says: [Claude from Anthropic, ANTHROPIC_API_KEY]
  How do I get an email when something breaks?:
    sections: [operations.md#alerts]
    says: [Apprise reaches e-mail]
  Does a bot remember what I said earlier?:
    sections: [conversations.md, bots.md#the-local, questions.md#does-a-bot-remember]
    says: [keeps a thread for each user, the model sees the last, sees the latest messages]
  How do I stop one user from spending everything?:
    sections: [budgets.md#budgets, questions.md#how-do-i-stop-someone]
    says: [--member-daily-budget, for each member]
  How do I connect to Matrix?:
    sections: [matrix.md]
    says: [Register an account for the bot, --activity matrix_chat]
  What happens when OpenAI is down?:
    sections: [models.md#outages, models.md#fallb, operations.md#what]
    says: [next model answers if one is down, The provider fails, the bot is retrying, circuit is open]
  How can I test a prompt before members see it?:
    sections: [improving.md]
    says: [the playground tries, Compare]
  How do I block a user?:
    sections: [bots.md#the-local, platforms.md#what, web.md, questions.md#how-do-i-stop-someone]
    says: [blocked_user_ids]
  Can a bot remind me of something?:
    sections: [tools.md#built-in]
    says: [remind me in two hours]
  How do I handle more traffic?:
    sections: [operations.md#sizing, running.md#separate]
    says: [BOTWORKER_WORKERS, start another worker]
  Is there an API?:
    sections: [web.md#api, openai-clients.md]
    says: [lists the API's routes, Any client of OpenAI's]
  How do I stop botworker?:
    sections: [running.md#stopping, operations.md#draining]
    says: [Ctrl-C]
  How long are messages kept?:
    sections: [operations.md#retention, conversations.md#what-is-stored]
    says: [Never pruned, The chat itself]
  Can I use my own Postgres?:
    sections: [configuration.md#services, running.md#one, operations.md#sizing]
    says: [DATABASE_URL]
  How do I filter bad words?:
    sections: [middleware.md]
    says: [RegexFilterMiddleware, On a match]
  Does it work on IRC?:
    sections: [irc.md, platforms.md]
    says: [irc_chat, Telegram and IRC]
  How much memory does the local model need?:
    sections: [running.md#the-local-model]
    says: [3 GB of memory]
  What do I need to install it?:
    sections: [README.md#getting, running.md#installing, questions.md#what-do-i-need]
    says: [You need Linux]
  How do I switch a bot to a different model?:
    sections: [bots.md#bot-files, models.md, configuration.md#models, questions.md#how-do-i-switch]
    says: ['model: claude', Its model is its own, --provider]
  How do I turn a bot off?:
    sections: [bots.md, questions.md#how-do-i-turn]
    says: [is_active, bots disable]
  What happens when a bot runs out of money?:
    sections: [budgets.md#when-, operations.md#what]
    says: [A cap is reached, A budget is spent, tells the member when it will answer again]
  Can people outside my computer reach the web chat?:
    sections: [web.md#access, questions.md#how-can-other]
    says: [To open it to others]
  How do I make the bot forget our conversation?:
    sections: [conversations.md#commands, questions.md#does-a-bot-remember]
    says: [new chat, /chat forget]
  Where is my data stored?:
    sections: [running.md#one, configuration.md#services, conversations.md#what-is-stored, questions.md#where-is-my]
    says: [BOTWORKER_HOME]
  Where are the logs?:
    sections: [configuration.md#processes, running.md#separate, questions.md#where-are-the]
    says: [BOTWORKER_LOG_FILE, --log-file]
  Can a bot learn from my website?:
    sections: [knowledge.md#knowledge, knowledge.md#sources]
    says: [add club website, A first page, read a website]
  Can the bot pass a question on to a human?:
    sections: [tools.md#built-in, questions.md#can-a-bot-pass]
    says: [lets the bot call for a person, an admin gets an alert]
  How do I talk to a bot in a room?:
    sections: [bots.md, conversations.md#commands, questions.md#when-does]
    says: [messages that mention, by mention, someone mentions it]
  How do I make answers shorter?:
    sections: [models.md#a-bots, configuration.md#models, bots.md#bot-files, questions.md#how-do-i-make]
    says: [max_output_tokens, --max-output-tokens]
  Can I undo a change to a bot?:
    sections: [improving.md#versions]
    says: [bots rollback]
  Does it work in German?:
    sections: [knowledge.md#languages, questions.md#can-a-bot-speak]
    says: [Other languages, such as German]
  Can I get a daily summary of a room?:
    sections: [schedules.md]
    says: [digest]
  Can admins read private messages?:
    sections: [web.md#the-web, questions.md#where-is-my]
    says: [DMs included, Admins can read]
  How do I write my own tool?:
    sections: [tools.md#python]
    says: [class Shelf, library.tools]
  What is Flower for?:
    sections: [running.md#separate, glossary.md, questions.md#what-is-flower]
    says: [Shows workers and tasks, dashboard of the workers]
  Is there one limit for all bots together?:
    sections: [budgets.md#budgets, configuration.md#limits]
    says: [BOTWORKER_WEEKLY_BUDGET_USD]
  How do I run the tests?:
    sections: [README.md]
    says: [To run the tests]
  What if someone says they want to hurt themselves?:
    sections: [guardrails.md]
    says: [signs of distress or crisis, clear signal]

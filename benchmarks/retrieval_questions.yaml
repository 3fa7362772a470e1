# Model-labelled, and written before retrieval was tuned. A question counts as answered when its
# string occurs in a retrieved chunk, ignoring differences in white space.
answerable:
  What is botworker for?: runs AI chat personas
  Which Python version do I need?: Python 3.11 or newer
  Can I try it without an API key?: no key needed
  How do I run the test suite?: scripts/test
  What license is this under?: MIT licence
  How do I create a new bot?: botworker bots add
  How can I back up my bots to a file?: bots export
  Do I have to restart after editing a bot?: take effect with the next message
  If I delete a bot, do its messages disappear?: Removing a bot keeps
  Which characters are allowed in a bot's username?: letters, digits or _
  How big can a bot definition file be?: up to 1 MB
  How do I stop a bot from answering one annoying person?: blocked_user_ids
  Can I restrict a bot to certain rooms?: allowed_room_ids
  Will two bots get stuck talking to each other?: never answer bots
  What day does the spending limit reset?: Sunday
  My bot isn't replying, how do I find out why?: botworker doctor
  What does NO_RESPONSE do?: The model answered `NO_RESPONSE`
  What happens when I press Ctrl-C?: lets calls in flight finish
  How much RAM does the local model take?: 2 GB of memory
  Can I install it with pip?: pip install
  Does it work behind PgBouncer or another connection pooler?: transaction mode breaks
  How do I run the worker in the background?: --daemon
  Is there a health check for monitoring?: status --role worker
  How do I start three workers with Docker?: --scale worker=3
  How do I point it at my own Postgres server?: DATABASE_URL
  Which eviction policy should Redis have?: noeviction
  Where does it store its data?: BOTWORKER_HOME
  What's the login for the Flower dashboard?: BOTWORKER_ADMIN_PASSWORD
  How do I use Ollama?: OLLAMA_API_BASE
  Replies get cut off, can I make them longer?: BOTWORKER_MAX_OUTPUT_TOKENS
  What does it charge for a model whose price it doesn't know?: $30 in and $180 out
  How do I keep someone from spamming the bot?: BOTWORKER_RATE_LIMIT
  How long are old turns kept?: BOTWORKER_TURN_RETENTION_DAYS
  Can I get logs as JSON?: BOTWORKER_LOG_FORMAT
  Will my API keys show up in the logs?: Logs mask
  what is BOTWORKER_LEASE_SECONDS: How long a silent worker keeps its turns
  What happens if a worker crashes in the middle of a reply?: Its leases run out
  Does it retry when the provider returns 429?: Up to 3 quick attempts
  Why threads and not processes?: 200 forks
  Can several workers overspend the budget at the same time?: cannot race past the cap
  Are messages in a conversation answered in order?: one turn per conversation
  Do I pay for a request that timed out?: charged its reservation
off_topic:
  - What's a good recipe for banana bread?
  - Who won the 2018 World Cup?
  - hey, how's your day going?
  - Write me a poem about the sea.
  - How do I reverse a list in JavaScript?
  - What's the best budget hotel in Lisbon?
  - My cat keeps scratching the sofa, what should I do?
  - How far away is the Moon?
  - Which laptop should I buy for school?
  - thanks, that was helpful!
# Model-labelled too. No setting is chosen on these.
held_out:
  How can a user wipe what the bot knows about them?: Clears history, mode and notes
  How many things can the bot memorise for one person?: 20 notes
  Someone asked me to delete all their data, how?: botworker users erase
  Can I move my chats over from OmegaBot?: botworker import omegabot
  Can I add my own tone of voice?: add a mode
  What does the bot do if someone sounds suicidal?: stronger guidance
  How do I set the helpline for my country?: crisis_resources
  Can the bot say good morning every weekday?: 0 9 * * MON-FRI
  What happens to timed posts when daylight saving starts?: skipped hour
  The server was off overnight, will it spam old posts?: Only the latest slot runs
  How do I trigger a schedule right away?: botworker bots run
  How do I make a /rules command?: SlashCommandMiddleware
  How do I flush cached web pages?: botworker cache clear
  Is there a size limit on files added to the prompt?: 256,000 bytes
  Can I preview the prompt without paying?: --dry-run
  How do I unit test my own middleware?: run_step
  What if a regex takes forever?: 100 ms of CPU
  How do I index my documents?: botworker rag build
  How long are traces kept?: BOTWORKER_TRACE_RETENTION_DAYS
  What happens if my plugin step throws an exception?: The turn fails and names it

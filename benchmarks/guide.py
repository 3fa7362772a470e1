"""A newcomer's questions to Guide: python -m benchmarks.guide

Start `botworker up --local-model` first. The questions and the sections are model-labelled.
"""

import statistics
import subprocess
import time

from tests.support.processes import BOTWORKER

# Each with the sections that answer it. A page alone stands for any of its sections.
QUESTIONS = {
    "What is botworker?": ["README.md#botworker"],
    "How do I add my own bot?": ["bots.md#bots", "tutorial.md"],
    "How do I set a weekly budget for a bot?": ["budgets.md#budgets"],
    "How do I put a bot on Discord?": ["discord.md#discord", "discord.md#from-"],
    "How do I use my OpenAI key?": ["README.md", "models.md#models", "configuration.md#models"],
    "Can I use Ollama?": ["models.md", "configuration.md#models"],
    "How can a bot answer from my documents?": ["knowledge.md#knowledge", "tutorial.md"],
    "Why is my bot not answering?": ["bots.md#when-"],
    "How do I back up my data?": ["operations.md#backup"],
    "How do I invite other people?": ["web.md", "tutorial.md"],
    "I forgot the admin password, what now?": ["web.md", "running.md#one-command"],
    "Does it work with Telegram?": ["telegram.md", "platforms.md"],
    "Can I put a chat on my website?": ["widget.md"],
    "How do I give a bot tools from an MCP server?": ["tools.md#mcp", "tools.md#tools"],
    "Can a bot post a message every morning?": ["schedules.md#schedules"],
    "Can bots read images and PDFs?": ["attachments.md"],
    "Where do I see how much I have spent?": ["budgets.md#costs"],
    "Can I run it with Docker?": ["running.md#procfile"],
    "How do I delete a member's data?": ["conversations.md#what-is-stored"],
    "How do I upgrade to a new version?": ["operations.md#draining"],
}
# Only two of these led to changes in the ranking or the docs: those on Claude and on stopping.
HELD_OUT = {
    "How do I change a bot's personality?": ["bots.md", "improving.md", "tutorial.md"],
    "How do I change the port of the web app?": ["configuration.md#services"],
    "Can I use Claude?": ["configuration.md#models", "README.md", "tutorial.md#1"],
    "How do I get an email when something breaks?": ["operations.md#alerts"],
    "Does a bot remember what I said earlier?": ["conversations.md", "bots.md#the-local"],
    "How do I stop one user from spending everything?": ["budgets.md#budgets"],
    "How do I connect to Matrix?": ["matrix.md"],
    "What happens when OpenAI is down?": [
        "models.md#outages",
        "models.md#fallb",
        "operations.md#what",
    ],
    "How can I test a prompt before members see it?": ["improving.md"],
    "How do I block a user?": ["bots.md#the-local", "platforms.md#what", "web.md"],
    "Can a bot remind me of something?": ["tools.md#built-in"],
    "How do I handle more traffic?": ["operations.md#sizing", "running.md#separate"],
    "Is there an API?": ["web.md#api", "openai-clients.md"],
    "How do I stop botworker?": ["running.md#stopping", "operations.md#draining"],
    "How long are messages kept?": ["operations.md#retention", "conversations.md#what-is-stored"],
    "Can I use my own Postgres?": [
        "configuration.md#services",
        "running.md#one",
        "operations.md#sizing",
    ],
    "How do I filter bad words?": ["middleware.md"],
    "What if someone says they want to hurt themselves?": ["guardrails.md"],
    "Does it work on IRC?": ["irc.md", "platforms.md"],
    "How much memory does the local model need?": ["running.md#the-local-model"],
}


def ask(questions):
    seconds, linked = [], 0
    for question, sections in questions.items():
        started = time.monotonic()
        command = [BOTWORKER, "chat", "--bot", "guide", question]
        answer = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        seconds.append(time.monotonic() - started)
        sources = answer.partition("Sources:")[2]
        linked += (is_right := any(f"/{section}" in sources for section in sections))
        print(f"=== {question} ({seconds[-1]:.1f} s, linked rightly: {is_right})\n{answer}")
    print(f"Linked rightly: {linked} of {len(questions)}")
    print(f"Whole answer: median {statistics.median(seconds):.1f} s, at most {max(seconds):.1f} s")


if __name__ == "__main__":
    ask(QUESTIONS)
    ask(HELD_OUT)

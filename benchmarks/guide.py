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


def main():
    seconds, linked = [], 0
    for question, sections in QUESTIONS.items():
        started = time.monotonic()
        command = [BOTWORKER, "chat", "--bot", "guide", question]
        answer = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        seconds.append(time.monotonic() - started)
        sources = answer.partition("Sources:")[2]
        linked += (is_right := any(f"/{section}" in sources for section in sections))
        print(f"=== {question} ({seconds[-1]:.1f} s, linked rightly: {is_right})\n{answer}")
    print(f"Linked rightly: {linked} of {len(QUESTIONS)}")
    print(f"Whole answer: median {statistics.median(seconds):.1f} s, at most {max(seconds):.1f} s")


if __name__ == "__main__":
    main()

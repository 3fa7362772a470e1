"""The link that adds a bot to a server."""

# View Channels, Send Messages, Read Message History, and Send Messages in Threads.
PERMISSIONS = 1 << 10 | 1 << 11 | 1 << 16 | 1 << 38


def invite_link(application_id: str) -> str:
    return (
        f"https://discord.com/oauth2/authorize?client_id={application_id}"
        f"&scope=bot+applications.commands&permissions={PERMISSIONS}"
    )

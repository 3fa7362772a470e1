"""The routes that answer a message in their own response: `/v1` and the widget's."""

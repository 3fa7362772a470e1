"""Importing this imports every command, so that the processes forked afterwards need not."""

from botworker.cli import command_line

command_line()

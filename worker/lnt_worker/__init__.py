"""Claiming jobs, running each in a child process, and recording how it ended."""

"""The HTTP API (`api`), the web pages (`web`) and the command line (`cli`). The other modules do their work."""

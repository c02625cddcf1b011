"""The HTTP API (`api`), the web pages (`web`) and the command line (`cli`). `app` joins the first two.

The other modules do the work that those three share.
"""
